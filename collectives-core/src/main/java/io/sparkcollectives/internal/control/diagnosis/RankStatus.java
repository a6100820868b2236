package io.sparkcollectives.internal.control.diagnosis;

import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankActivity;

/** The last that the driver has heard of a rank. Times are milliseconds on the driver's clock. */
public interface RankStatus {
  Peer peer();

  RankActivity activity();

  /** When the rank last said anything. */
  long heard();

  /** When its activity last changed. */
  long activitySince();

  boolean hasReturned();
}
