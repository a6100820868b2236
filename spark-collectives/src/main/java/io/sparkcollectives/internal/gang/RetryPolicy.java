package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.memory.HeapBudget;
import io.sparkcollectives.internal.spark.SparkTasks;
import java.io.IOException;
import java.io.ObjectStreamException;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;

/**
 * Decides what is retried, and how often. What plain Spark would retry runs again: a lost executor,
 * and an error of the input or of the disk. An error of the gang's function or of its data does
 * not. The count is one for all kinds of failure, and spans the relaunches of a call.
 */
final class RetryPolicy {
  /** The part of a rank's task that threw. */
  enum Origin {
    INPUT,
    FUNCTION,
    /** Spark's own code, mostly while it writes the rank's output. */
    SPARK
  }

  /** So many times the limit of attempts in a row may each save just one checkpoint. */
  private static final int SLOW_ATTEMPTS = 10;

  private final int limit;
  private int failures;
  private int slowAttempts;

  RetryPolicy(SparkConf conf) {
    this.limit = conf.getInt("spark.stage.maxConsecutiveAttempts", 4);
  }

  /** What an error in a task means for its gang. */
  static Failure.Kind kindOf(Throwable error, Origin origin, TaskContext task) {
    if (SparkTasks.isKilled(task)) {
      return Failure.Kind.RESTART;
    }
    boolean retryable =
        switch (origin) {
          case INPUT ->
              !(error instanceof HeapBudget.TooLarge
                  || error instanceof SingleTaskRank.BadDataException
                  || error instanceof ObjectStreamException);
          case FUNCTION -> false;
          case SPARK -> isDiskError(error);
        };
    return retryable || SparkTasks.hasLostInput(task) || SparkTasks.isShuttingDown()
        ? Failure.Kind.LOST
        : Failure.Kind.FATAL;
  }

  private static boolean isDiskError(Throwable error) {
    return Stream.iterate(error, Objects::nonNull, Throwable::getCause)
        .limit(16)
        .anyMatch(
            cause -> cause instanceof IOException && !(cause instanceof ObjectStreamException));
  }

  /** Counts a failed attempt, or starts the count anew if the attempt has brought the work on. */
  synchronized void countFailure(DriverCheckpoints.Advance advance) {
    switch (advance) {
      case NONE -> failures++;
      case ONE_CHECKPOINT ->
          failures = ++slowAttempts < (long) SLOW_ATTEMPTS * limit ? 0 : slowAttempts;
      case SEVERAL_CHECKPOINTS -> reset();
    }
  }

  synchronized void reset() {
    failures = 0;
    slowAttempts = 0;
  }

  synchronized boolean isExhausted() {
    return failures >= limit;
  }

  /** The error that ends the job. */
  synchronized Failure giveUp(Failure last) {
    return last.reworded(
        Failure.Kind.FATAL,
        "The gang failed "
            + failures
            + " times (spark.stage.maxConsecutiveAttempts). The last time: "
            + last.text());
  }
}
