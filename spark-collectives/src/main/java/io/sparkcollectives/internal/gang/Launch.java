package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Terms;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The driver's record of one operation, over all its attempts. It lives as long as its RDD. */
final class Launch {
  /** Restarts are harmless, but not without end. */
  private static final int MAX_RESTARTS = 100;

  private final String label;
  private final Terms terms;
  private final Optional<Path> traces;
  private @Nullable Failure fatal;
  private int losses;
  private int restarts;

  Launch(String label, Terms terms, Optional<Path> traces) {
    this.label = label;
    this.terms = terms;
    this.traces = traces;
  }

  String label() {
    return label;
  }

  Terms terms() {
    return terms;
  }

  Optional<Path> traces() {
    return traces;
  }

  /** The failure as it is, or made fatal if the gang has failed too often in a row. */
  synchronized Failure count(Failure failure, int maxLosses) {
    Failure counted = failure;
    if (failure.kind() == Failure.Kind.LOST && ++losses >= maxLosses) {
      counted = giveUp(failure, losses + " times (spark.stage.maxConsecutiveAttempts)");
    } else if (failure.kind() == Failure.Kind.RESTART && ++restarts >= MAX_RESTARTS) {
      counted = giveUp(failure, restarts + " times");
    }
    if (counted.isFatal()) {
      reset();
      fatal = counted;
    }
    return counted;
  }

  private static Failure giveUp(Failure last, String times) {
    return last.reworded(
        Failure.Kind.FATAL, "The gang failed " + times + ". The last time: " + last.text());
  }

  synchronized void reset() {
    losses = 0;
    restarts = 0;
  }

  /** Spark's error has only text, so the first cause is taken from here. */
  synchronized CollectiveException explain(Throwable jobError) {
    return fatal != null
        ? fatal.toException(jobError)
        : new CollectiveException(label + " failed: " + jobError.getMessage(), jobError);
  }
}
