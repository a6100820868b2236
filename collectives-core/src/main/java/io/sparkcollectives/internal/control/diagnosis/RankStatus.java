package io.sparkcollectives.internal.control.diagnosis;

import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankActivity;

/** The last that the driver has heard of a rank. Times are milliseconds on the driver's clock. */
public record RankStatus(
    Peer peer, RankActivity activity, long heard, long activitySince, boolean hasReturned) {}
