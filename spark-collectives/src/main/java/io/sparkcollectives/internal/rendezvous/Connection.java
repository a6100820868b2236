package io.sparkcollectives.internal.rendezvous;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.transport.Wire;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** The driver's end of one rank's control connection, and the last that it has heard there. */
final class Connection {
  final Attempt attempt;
  final ControlChannel channel;
  @Nullable Peer peer;
  Activity activity = Activity.NONE;
  @Nullable Report report;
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

  Connection(Attempt attempt, Wire wire, long now) {
    this.attempt = attempt;
    this.channel = new ControlChannel(wire);
    this.heard = now;
  }

  Peer peer() {
    return requireNonNull(peer);
  }

  boolean hasReturned() {
    return report != null;
  }

  void update(Activity latest, long now) {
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
