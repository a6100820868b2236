package io.sparkcollectives;

import java.time.Duration;

/** What one rank has done so far, over all its communicators. Bytes count elements, not headers. */
public interface Metrics {
  /** Collectives, sends and receives. A call that is built from others counts each of them. */
  long calls();

  long bytesSent();

  long bytesReceived();

  /** Time spent blocked in calls and in joining their futures. */
  Duration waiting();

  /** All other time since the gang met. */
  Duration computing();
}
