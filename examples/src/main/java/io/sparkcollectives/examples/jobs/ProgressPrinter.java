package io.sparkcollectives.examples.jobs;

import com.google.errorprone.annotations.FormatMethod;
import io.sparkcollectives.Communicator;
import java.io.Serializable;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.AccumulableInfo;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorMetricsUpdate;
import org.apache.spark.util.CollectionAccumulator;
import scala.Tuple4;
import scala.collection.JavaConverters;

/**
 * Prints rank 0's lines on the driver while the gang runs. They travel in an accumulator, of which
 * each executor's heartbeat carries a copy.
 */
public final class ProgressPrinter implements Serializable, AutoCloseable {
  private static final long serialVersionUID = 1;

  private final CollectionAccumulator<String> lines;
  private final transient SparkContext context;
  private final transient HeartbeatListener listener;

  public ProgressPrinter(SparkContext context, Consumer<String> out) {
    this.context = context;
    this.lines = context.collectionAccumulator();
    this.listener = new HeartbeatListener(lines.id(), out);
    context.addSparkListener(listener);
  }

  @FormatMethod
  public void report(Communicator comm, String format, Object... arguments) {
    if (comm.rank() == 0) {
      lines.add(String.format(Locale.ROOT, format, arguments));
    }
  }

  @Override
  public void close() {
    context.removeSparkListener(listener);
    listener.printNew(lines.value());
  }

  private static final class HeartbeatListener extends SparkListener {
    private final long accumulatorId;
    private final Consumer<String> out;
    private int printed;

    HeartbeatListener(long accumulatorId, Consumer<String> out) {
      this.accumulatorId = accumulatorId;
      this.out = out;
    }

    synchronized void printNew(List<?> all) {
      for (; printed < all.size(); printed++) {
        out.accept(String.valueOf(all.get(printed)));
      }
    }

    /** Reads the event's fields by position: their getters' types differ by Scala version. */
    @Override
    public void onExecutorMetricsUpdate(SparkListenerExecutorMetricsUpdate event) {
      for (Object task : toJava(event.productElement(1))) {
        for (Object update : toJava(((Tuple4<?, ?, ?, ?>) task)._4())) {
          AccumulableInfo info = (AccumulableInfo) update;
          if (info.id() == accumulatorId && info.update().isDefined()) {
            printNew((List<?>) info.update().get());
          }
        }
      }
    }

    private static Iterable<?> toJava(Object sequence) {
      return JavaConverters.asJavaIterable((scala.collection.Iterable<?>) sequence);
    }
  }
}
