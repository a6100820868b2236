package io.sparkcollectives.internal.rendezvous;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.util.Resources;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One gang on the driver, from its first rank to its verdict. Times are milliseconds. */
final class GangState {
  private static final Logger LOG = LoggerFactory.getLogger(GangState.class);

  /** The gang's result is worth more than whatever the supervisor is still writing. */
  private static final long CLOSING_MILLIS = 20_000;

  private final Attempt attempt;
  private final Terms terms;
  private final Supervisor supervisor;
  private final TreeMap<Integer, Connection> ranks = new TreeMap<>();
  private final Runnable concludeLater;
  private long closingSince;
  private @Nullable Failure unreachable;
  private long unreachableSince;
  private int returned;
  private long waitingSince;
  private long lastJoin;
  private long examined;
  private @Nullable Stalls stalls;
  private Message.@Nullable Verdict verdict;

  /** Any thread may run {@code concludeLater}, which leads to {@link #conclude}. */
  GangState(Attempt attempt, Terms terms, Supervisor supervisor, Runnable concludeLater, long now) {
    this.concludeLater = concludeLater;
    this.attempt = attempt;
    this.terms = terms;
    this.supervisor = supervisor;
    this.waitingSince = now;
  }

  Message.@Nullable Verdict verdict() {
    return verdict;
  }

  boolean hasMet() {
    return stalls != null;
  }

  boolean hasHeldSlotsSince(long time) {
    return terms.trickles() && !hasMet() && !ranks.isEmpty() && lastJoin <= time;
  }

  void join(Connection connection, long now) {
    int rank = connection.peer().rank();
    if (rank < 0 || rank >= terms.size() || ranks.putIfAbsent(rank, connection) != null) {
      return;
    }
    connection.dismissAt = 0;
    lastJoin = now;
    // A rank with no port is about to say why.
    if (ranks.size() == terms.size()
        && ranks.values().stream().allMatch(each -> each.peer().port() > 0)) {
      stalls = new Stalls(all(), terms);
      byte[] roster = ControlChannel.encode(new Message.Roster(peers().toArray(Peer[]::new)));
      ranks.values().forEach(each -> each.send(roster));
    }
  }

  void hear(Connection connection, Message message, long now) {
    if (!isRank(connection)) {
      return;
    }
    if (message instanceof Message.Beat beat
        && beat.activity() != null
        && !connection.hasReturned()) {
      connection.update(beat.activity(), now);
    } else if (message instanceof Message.Fail fail) {
      connection.update(fail.activity(), now);
      if (fail.failure().kind() != Failure.Kind.UNREACHABLE) {
        fail(explained(fail.failure()), now);
      } else if (unreachable == null) {
        unreachable = fail.failure();
        unreachableSince = now;
      }
    } else if (message instanceof Message.Done done && !connection.hasReturned()) {
      connection.update(done.activity(), now);
      connection.report = done.report();
      if (++returned == terms.size()) {
        Disagreements.find(all())
            .ifPresentOrElse(failure -> fail(failure, now), () -> succeed(now));
      }
    }
  }

  private Failure explained(Failure failure) {
    return failure.kind() == Failure.Kind.TIMEOUT
        ? failure.reworded(Failure.Kind.FATAL, failure.text() + Disagreements.lastCalls(all()))
        : failure;
  }

  void lose(Connection connection, IOException reason, long now) {
    if (isRank(connection)) {
      fail(
          Failure.of(
              Failure.Kind.LOST, connection.peer() + " was lost: " + reason.getMessage() + "."),
          now);
    }
  }

  void tick(long now, boolean anyGangRuns) {
    for (Connection connection : ranks.values()) {
      // One beat early, so that the verdict has arrived when the timeout is up.
      if (now - connection.heard > terms.heartbeatMillis() - terms.beatMillis()) {
        String text =
            connection.peer()
                + " was lost: it has been silent for "
                + terms.heartbeatMillis()
                + " ms (heartbeatTimeout).";
        fail(new Failure(Failure.Kind.LOST, text, connection.peer().rank(), new byte[0]), now);
        return;
      }
    }
    // A peer that still talks to the driver is hidden from the rank, and would be so again.
    if (unreachable != null
        && requireNonNull(ranks.get(unreachable.silent())).heard
            > unreachableSince + terms.beatMillis()) {
      fail(Failure.of(Failure.Kind.FATAL, unreachable.text()), now);
      return;
    }
    if (closingSince != 0 && now - closingSince > CLOSING_MILLIS) {
      conclude(now);
    }
    if (closingSince != 0 || now - examined < terms.beatMillis()) {
      return;
    }
    examined = now;
    Stalls running = stalls;
    if (running != null) {
      Disagreements.find(all())
          .or(() -> running.find(now))
          .ifPresent(failure -> fail(failure, now));
    } else {
      tickMeeting(now, anyGangRuns);
    }
  }

  private void tickMeeting(long now, boolean anyGangRuns) {
    int slots = supervisor.slots(attempt);
    if (slots >= terms.tasks() && (anyGangRuns || supervisor.waitsForOwnQuery(attempt))) {
      waitingSince = now; // Its turn will come.
    }
    Optional<Failure> futile = supervisor.meeting(attempt, ranks.size());
    if (futile.isPresent()) {
      fail(futile.get(), now);
    } else if (now - waitingSince > terms.startMillis()) {
      fail(Failure.of(Failure.Kind.FATAL, notMet(slots)), now);
    }
  }

  private String notMet(int slots) {
    List<Integer> missing =
        IntStream.range(0, terms.size())
            .filter(rank -> !ranks.containsKey(rank))
            .limit(16)
            .boxed()
            .toList();
    return String.format(
        Locale.ROOT,
        "The gang needs %d ranks at once, but %d started within %d ms (startTimeout); among the missing are ranks %s. %s",
        terms.size(),
        ranks.size(),
        terms.startMillis(),
        missing,
        slots < terms.tasks()
            ? "The cluster has "
                + slots
                + " slots. Ask for fewer with ranks(...), or add executors or cores."
            : "Either the slots are busy: free them, or raise spark.collectives.startTimeout. Or the executors cannot reach the driver: check the firewall and the setting 'ports'.");
  }

  private void succeed(long now) {
    Optional<Runnable> slow =
        supervisor.succeeded(
            attempt, peers(), all().stream().map(rank -> requireNonNull(rank.report)).toList());
    if (slow.isEmpty()) {
      conclude(now);
      return;
    }
    closingSince = now;
    Resources.startDaemon(
        "closing",
        () -> {
          try {
            slow.get().run();
          } finally {
            concludeLater.run();
          }
        });
  }

  /** Tells the ranks of their success. */
  void conclude(long now) {
    end(null, now);
  }

  void fail(Failure failure, long now) {
    Connection silent = ranks.get(failure.silent());
    try {
      supervisor.failed(attempt, failure, silent == null ? null : silent.peer());
    } catch (RuntimeException | Error e) {
      LOG.warn("Cannot tell Spark that a gang failed", e);
    }
    end(failure, now);
  }

  private void end(@Nullable Failure failure, long now) {
    verdict = new Message.Verdict(failure);
    byte[] encoded = ControlChannel.encode(verdict);
    ranks.values().forEach(connection -> connection.tell(encoded, now));
  }

  private boolean isRank(Connection connection) {
    return connection.peer != null && connection.equals(ranks.get(connection.peer.rank()));
  }

  private List<Connection> all() {
    return List.copyOf(ranks.values());
  }

  private List<Peer> peers() {
    return ranks.values().stream().map(Connection::peer).toList();
  }
}
