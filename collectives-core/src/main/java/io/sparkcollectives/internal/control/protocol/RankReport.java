package io.sparkcollectives.internal.control.protocol;

import io.sparkcollectives.Metrics;
import java.io.Serializable;
import java.time.Duration;

/** A rank's metrics, and its timeline if tracing is on. */
public record RankReport(
    long calls,
    long bytesSent,
    long bytesReceived,
    long waitingNanos,
    long computingNanos,
    Event[] events)
    implements Metrics, Serializable {

  /** One bar of the timeline. The start counts from the epoch. */
  public record Event(String track, String name, long startMicros, long micros)
      implements Serializable {}

  @Override
  public Duration waiting() {
    return Duration.ofNanos(waitingNanos);
  }

  @Override
  public Duration computing() {
    return Duration.ofNanos(computingNanos);
  }

  @Override
  public String toString() {
    return "%s calls, %s bytes sent, %s bytes received, %s ms waiting, %s ms computing"
        .formatted(calls, bytesSent, bytesReceived, waiting().toMillis(), computing().toMillis());
  }
}
