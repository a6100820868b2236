package io.sparkcollectives;

import java.time.Duration;

/** What one rank has done so far, over all its communicators. */
public interface Metrics {
  /** The number of collectives, sends and receives. A call built from others counts each one. */
  long calls();

  /** The bytes of tensor elements and objects that this rank has sent to others. */
  long bytesSent();

  /** The bytes of tensor elements and objects that this rank has received from others. */
  long bytesReceived();

  /** Time spent blocked in calls and in joining their futures. */
  Duration waiting();

  /** The time since the gang started that was not spent {@link #waiting}. */
  Duration computing();
}
