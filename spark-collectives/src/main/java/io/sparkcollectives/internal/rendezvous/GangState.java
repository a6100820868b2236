package io.sparkcollectives.internal.rendezvous;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One gang on the driver, from its first rank to its verdict. Times are milliseconds. */
final class GangState {
  private static final Logger LOG = LoggerFactory.getLogger(GangState.class);

  private final Attempt attempt;
  private final Terms terms;
  private final Supervisor supervisor;
  private final TreeMap<Integer, Connection> ranks = new TreeMap<>();
  private boolean whole = true;
  private int returned;
  private long waitingSince;
  private long lastJoin;
  private long examined;
  private @Nullable Stalls stalls;
  private Message.@Nullable Verdict verdict;

  GangState(Attempt attempt, Terms terms, Supervisor supervisor, long now) {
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

  void expect(boolean launchedWhole) {
    whole = launchedWhole;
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
      fail(explained(fail.failure()), now);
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
    if (now - examined < terms.beatMillis()) {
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
    supervisor.meeting(attempt, terms);
    int slots = supervisor.slots();
    if (anyGangRuns && slots >= terms.size()) {
      waitingSince = now; // Its turn will come.
    }
    if (!ranks.isEmpty() && (!whole || supervisor.isIncomplete(attempt))) {
      fail(
          Failure.of(
              Failure.Kind.RESTART,
              "Spark launched only some ranks; the whole gang must run again."),
          now);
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
        slots < terms.size()
            ? "The cluster has "
                + slots
                + " slots. Ask for fewer with ranks(...), or add executors or cores."
            : "Either the slots are busy: free them, or raise spark.collectives.startTimeout. Or the executors cannot reach the driver: check the firewall and the setting 'ports'.");
  }

  private void succeed(long now) {
    try {
      supervisor.succeeded(
          attempt, peers(), all().stream().map(rank -> requireNonNull(rank.report)).toList());
      end(null, now);
    } catch (RuntimeException e) {
      fail(Failure.thrown(Failure.Kind.FATAL, "The driver failed to close the gang", e), now);
    }
  }

  void fail(Failure failure, long now) {
    Connection silent = ranks.get(failure.silent());
    Failure told = failure;
    try {
      told = supervisor.failed(attempt, failure, silent == null ? null : silent.peer());
    } catch (RuntimeException e) {
      LOG.warn("Cannot tell Spark that a gang failed", e);
    }
    end(told, now);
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
