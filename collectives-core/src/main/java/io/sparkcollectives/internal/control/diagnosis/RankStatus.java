package io.sparkcollectives.internal.control.diagnosis;

import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankActivity;

/**
 * The driver's latest view of a rank. Times are milliseconds on the driver's clock.
 *
 * @param heardAt when the rank's last message arrived
 * @param activitySince when the rank's activity last changed
 */
public record RankStatus(
    Peer peer, RankActivity activity, long heardAt, long activitySince, boolean hasReturned) {}
