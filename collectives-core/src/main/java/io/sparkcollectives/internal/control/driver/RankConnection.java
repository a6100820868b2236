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

/** The driver's end of one rank's control connection, and the last that it has heard there. */
final class RankConnection {
  final Attempt attempt;
  final ControlChannel channel;
  @Nullable Peer peer;
  RankActivity activity = RankActivity.NONE;
  @Nullable RankReport report;
  @Nullable IOException broken;

  /** Times in milliseconds, on the coordinator's clock. */
  long heard;

  long activitySince;
  long greeted;
  long beatMillis = 250;

  /** When to tell a rank that came too late, or twice, to start again; else 0. */
  long dismissAt;

  /** When it was given its verdict; else 0. */
  long toldAt;

  RankConnection(Attempt attempt, SocketStream stream, long now) {
    this.attempt = attempt;
    this.channel = new ControlChannel(stream);
    this.heard = now;
  }

  RankStatus status() {
    return new RankStatus(peer(), activity, heard, activitySince, hasReturned());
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

  void tell(byte[] verdict, long now) {
    toldAt = now;
    send(verdict);
  }
}
