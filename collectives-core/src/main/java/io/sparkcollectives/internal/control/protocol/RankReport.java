package io.sparkcollectives.internal.control.protocol;

import io.sparkcollectives.Metrics;
import java.io.Serializable;
import java.time.Duration;
import java.util.Locale;

/** A rank's totals, and its timeline if one was asked for. */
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
    return String.format(
        Locale.ROOT,
        "%d calls, %d bytes sent, %d bytes received, %d ms waiting, %d ms computing",
        calls,
        bytesSent,
        bytesReceived,
        waiting().toMillis(),
        computing().toMillis());
  }
}
