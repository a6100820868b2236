package io.sparkcollectives.internal.rendezvous;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.SharedFile;
import io.sparkcollectives.internal.transport.SharedLink;
import io.sparkcollectives.internal.transport.TcpLink;
import io.sparkcollectives.internal.transport.Wire;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/** One rank's part in a gang: it finds its peers, connects to them, and learns the verdict. */
public final class Member implements Closeable {
  /** Part of the error of a rank that cannot tell the driver itself. */
  public static final String NO_DRIVER = " cannot reach the driver: ";

  private final Seat seat;
  private final Dialer dialer;
  private final Inbox inbox;
  private final Heartbeat heartbeat;
  private @Nullable Listener listener;
  private Peer[] peers = new Peer[0];
  private @Nullable Path sharedFolder;
  private int sharedSegmentBytes;
  private boolean coreForEachRank;

  /** The calling thread is the rank's own. */
  public Member(Seat seat) {
    this.seat = seat;
    Ticket ticket = seat.ticket();
    SSLContext tls = ticket.tls() == null ? null : ticket.tls().context();
    this.dialer = new Dialer(seat.attempt(), ticket.secret(), tls, seat.terms());
    this.heartbeat = new Heartbeat(seat);
    this.inbox =
        new Inbox(
            seat.attempt(),
            seat.rank(),
            ticket.secret(),
            tls,
            heartbeat::wakeSource,
            this::cannotAccept);
  }

  /** Returns when all ranks have joined. */
  public void join(Settings settings, Activity.Source source) {
    Ticket ticket = seat.ticket();
    Wire control;
    try {
      ChannelId id = new ChannelId(ChannelId.Kind.CONTROL, 0, seat.rank(), -1);
      control =
          dialer
              .dial(ticket.host(), ticket.port(), id, SharedFile.Offer.NONE, this::checkAlive)
              .wire();
    } catch (IOException e) {
      throw abort(
          Failure.Kind.FATAL,
          seat
              + NO_DRIVER
              + e.getMessage()
              + ". "
              + OpenFiles.remedy(e).orElse("Check the firewall and the setting 'ports'."));
    }
    String address = "";
    int port = 0;
    IOException deaf = null;
    try {
      address = Addresses.advertised(settings, seat.host());
      listener =
          Listener.open(Addresses.bound(settings, address), settings.get(Settings.PORTS), inbox);
      port = listener.port();
    } catch (IOException e) {
      deaf = e;
    }
    Message.Join join =
        new Message.Join(
            new Peer(
                seat.rank(),
                seat.host(),
                Machine.of(seat, settings),
                seat.executor(),
                address,
                port),
            seat.terms());
    heartbeat.start(control, join, source);
    if (deaf != null) {
      throw abort(
          Failure.Kind.FATAL, seat + " has no address to listen on: " + deaf.getMessage() + ".");
    }
    peers = heartbeat.awaitRoster();
    sharedFolder =
        settings.get(Settings.TRANSPORT).equals("auto")
            ? Path.of(settings.get(Settings.SHARED_FOLDER))
            : null;
    long onThisHost = Stream.of(peers).filter(this::isNeighbour).count();
    coreForEachRank = onThisHost <= Runtime.getRuntime().availableProcessors();
    // Large segments are fastest, but every pair on a host may need a link.
    sharedSegmentBytes = 1024 * (onThisHost <= 8 ? 256 : onThisHost <= 16 ? 64 : 16);
  }

  public boolean hasCoreForEachRank() {
    return coreForEachRank;
  }

  private boolean isNeighbour(Peer peer) {
    return peer.machine() == peers[seat.rank()].machine();
  }

  public Seat seat() {
    return seat;
  }

  public Peer peer(int rank) {
    return peers[rank];
  }

  /** Dials if that is this end's part. Otherwise gives the peer's connection, once it is there. */
  public @Nullable Link connect(ChannelId channel, boolean dialing) {
    if (!dialing) {
      return inbox.take(channel);
    }
    Peer peer = peers[channel.acceptor()];
    try (SharedFile shared =
        sharedFolder != null && isNeighbour(peer)
            ? SharedFile.create(sharedFolder, sharedSegmentBytes)
            : null) {
      Dialer.Answered answered =
          dialer.dial(
              peer.address(),
              peer.port(),
              channel,
              shared == null ? SharedFile.Offer.NONE : shared.offer(),
              this::checkAlive);
      return answered.sharing()
          ? new SharedLink(answered.wire().channel(), requireNonNull(shared).map(), true)
          : new TcpLink(answered.wire());
    } catch (IOException e) {
      Optional<String> limit = OpenFiles.remedy(e);
      if (limit.isPresent()) {
        throw abort(Failure.Kind.FATAL, seat + " cannot connect to " + peer + ". " + limit.get());
      }
      String text =
          seat
              + " cannot reach "
              + peer
              + ": "
              + e.getMessage()
              + ". Check the firewall and the settings 'ports', 'advertisedHost' and 'bindAddress'.";
      throw fail(new Failure(Failure.Kind.UNREACHABLE, text, peer.rank(), new byte[0]))
          .toException(null);
    }
  }

  /** On the listener's thread. */
  private void cannotAccept(String remedy) {
    heartbeat.reportSoon(
        Failure.of(Failure.Kind.FATAL, seat + " cannot accept a connection. " + remedy));
  }

  /** The gang's first failure, if this rank has heard of one. */
  public @Nullable Failure failure() {
    return heartbeat.failure();
  }

  /** Throws if the gang has failed, or this rank has been told to stop. */
  public void checkAlive() {
    Failure failure = failure();
    if (failure != null) {
      throw failure.toException(null);
    }
    if (seat.cancelled().getAsBoolean()) {
      throw fail(heartbeat.cancellation()).toException(null);
    }
    if (Thread.currentThread().isInterrupted()) {
      throw abort(Failure.Kind.FATAL, seat + " was interrupted.");
    }
  }

  /** Reports a failure and gives the gang's first one, which may be another rank's. */
  public Failure fail(Failure failure) {
    // Spark's kill may interrupt anything, and what breaks then is no reason to end the job.
    return heartbeat.report(seat.cancelled().getAsBoolean() ? heartbeat.cancellation() : failure);
  }

  public CollectiveException abort(Failure.Kind kind, String text) {
    return fail(Failure.of(kind, text)).toException(null);
  }

  /** The closing handshake: returns when every rank has returned, having made the same calls. */
  public void finish(Report report, Settings settings) {
    if (!heartbeat.finish(report, settings.get(Settings.TIMEOUT))) {
      throw abort(
          Failure.Kind.TIMEOUT,
          seat
              + " timed out ("
              + settings.describe(Settings.TIMEOUT)
              + ") waiting for the other ranks to return.");
    }
    Failure failure = failure();
    if (failure != null) {
      throw failure.toException(null);
    }
  }

  @Override
  public void close() {
    heartbeat.close();
    if (listener != null) {
      Listener.leave(listener, inbox);
    }
    inbox.close();
  }
}
