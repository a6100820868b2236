package io.sparkcollectives.internal.control.driver;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.control.diagnosis.RankStatus;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ControlChannel;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.control.protocol.RankReport;
import io.sparkcollectives.internal.transport.SocketStream;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** The driver's end of one rank's control connection, and the rank's latest reports. */
final class RankConnection {
  final Attempt attempt;
  final ControlChannel channel;
  @Nullable Peer peer;
  RankActivity activity = RankActivity.NONE;
  @Nullable RankReport report;
  @Nullable IOException broken;

  /** Whether the gang has been told that this rank's executor is about to leave. */
  boolean leaving;

  /** Times are milliseconds on the coordinator's clock. */
  long heardAt;

  long activitySince;
  long beatSentAt;
  long beatMillis = 250;

  /** When to send away a rank that joined too late or twice; 0 for an accepted rank. */
  long dismissAt;

  /** When the rank was sent its verdict; 0 before that. */
  long verdictSentAt;

  RankConnection(Attempt attempt, SocketStream stream, long now) {
    this.attempt = attempt;
    this.channel = new ControlChannel(stream);
    this.heardAt = now;
  }

  RankStatus status() {
    return new RankStatus(peer(), activity, heardAt, activitySince, hasReturned());
  }

  Peer peer() {
    return requireNonNull(peer);
  }

  boolean hasReturned() {
    return report != null;
  }

  void update(RankActivity latest, long now) {
    activity = latest;
    activitySince = now;
  }

  void send(byte[] encoded) {
    try {
      channel.send(encoded);
    } catch (IOException e) {
      broken = e;
    }
  }

  void sendVerdict(byte[] verdict, long now) {
    verdictSentAt = now;
    send(verdict);
  }
}
