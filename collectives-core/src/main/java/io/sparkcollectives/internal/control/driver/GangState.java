package io.sparkcollectives.internal.control.driver;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.control.diagnosis.MismatchDetector;
import io.sparkcollectives.internal.control.diagnosis.RankStatus;
import io.sparkcollectives.internal.control.diagnosis.StallDetector;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ControlChannel;
import io.sparkcollectives.internal.control.protocol.ControlMessage;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankReport;
import io.sparkcollectives.internal.util.Resources;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The driver's state of one gang, from its first rank to its verdict. Times are milliseconds. */
final class GangState {
  private static final Logger LOG = LoggerFactory.getLogger(GangState.class);

  /** How long a successful gang waits for the supervisor's last work, such as a trace file. */
  private static final long CLOSING_MILLIS = 20_000;

  private final Attempt attempt;
  private final GangSpec spec;
  private final Supervisor supervisor;
  private final TreeMap<Integer, RankConnection> ranks = new TreeMap<>();
  private final Runnable concludeLater;
  private long closingSince;
  private @Nullable Failure unreachable;
  private long unreachableSince;
  private int returned;
  private int shownRank = Integer.MAX_VALUE;
  private long waitingSince;
  private long lastJoin;
  private long checkedAt;
  private @Nullable StallDetector stalls;
  private ControlMessage.@Nullable Verdict verdict;

  /** Any thread may run {@code concludeLater}, which leads to {@link #conclude}. */
  GangState(
      Attempt attempt, GangSpec spec, Supervisor supervisor, Runnable concludeLater, long now) {
    this.concludeLater = concludeLater;
    this.attempt = attempt;
    this.spec = spec;
    this.supervisor = supervisor;
    this.waitingSince = now;
  }

  ControlMessage.@Nullable Verdict verdict() {
    return verdict;
  }

  boolean hasStarted() {
    return stalls != null;
  }

  boolean hasHeldSlotsSince(long time) {
    return spec.ordinaryTasks() && !hasStarted() && !ranks.isEmpty() && lastJoin <= time;
  }

  void join(RankConnection connection, long now) {
    int rank = connection.peer().rank();
    if (rank < 0 || rank >= spec.size() || ranks.putIfAbsent(rank, connection) != null) {
      return;
    }
    connection.dismissAt = 0;
    lastJoin = now;
    // A rank with port 0 could not listen, and is about to report why.
    if (ranks.size() == spec.size()
        && ranks.values().stream().allMatch(each -> each.peer().port() > 0)) {
      stalls = new StallDetector(spec);
      byte[] roster =
          ControlChannel.encode(new ControlMessage.Roster(peers().toArray(Peer[]::new)));
      ranks.values().forEach(each -> each.send(roster));
    }
  }

  void hear(RankConnection connection, ControlMessage message, long now) {
    if (!isRank(connection)) {
      return;
    }
    if (message instanceof ControlMessage.Beat beat
        && beat.activity() != null
        && !connection.hasReturned()) {
      connection.update(beat.activity(), now);
    } else if (message instanceof ControlMessage.Progress progress
        && connection.peer().rank() <= shownRank) {
      shownRank = connection.peer().rank();
      supervisor.progressed(attempt, progress);
    } else if (message instanceof ControlMessage.Fail fail) {
      connection.update(fail.activity(), now);
      if (fail.failure().kind() != Failure.Kind.UNREACHABLE) {
        fail(withLastCalls(fail.failure()), now);
      } else if (unreachable == null) {
        unreachable = fail.failure();
        unreachableSince = now;
      }
    } else if (message instanceof ControlMessage.Returned done && !connection.hasReturned()) {
      connection.update(done.activity(), now);
      connection.report = done.report();
      if (++returned == spec.size()) {
        MismatchDetector.find(statuses())
            .ifPresentOrElse(failure -> fail(failure, now), () -> succeed(now));
      }
    }
  }

  private Failure withLastCalls(Failure failure) {
    return failure.kind() == Failure.Kind.TIMEOUT
        ? failure.reworded(
            Failure.Kind.FATAL, failure.text() + MismatchDetector.lastCalls(statuses()))
        : failure;
  }

  void lose(RankConnection connection, IOException reason, long now) {
    if (isRank(connection)) {
      String text = connection.peer() + " was lost: " + reason.getMessage() + ".";
      fail(Failure.of(Failure.Kind.LOST, text), now);
    }
  }

  void tick(long now, boolean anyGangRuns) {
    for (RankConnection connection : ranks.values()) {
      // One heartbeat early, so that the verdict has arrived when the timeout is up.
      if (now - connection.heardAt > spec.heartbeatMillis() - spec.beatMillis()) {
        String text =
            "%s was lost: it has been silent for %s ms (heartbeatTimeout)."
                .formatted(connection.peer(), spec.heartbeatMillis());
        fail(new Failure(Failure.Kind.LOST, text, connection.peer().rank(), new byte[0]), now);
        return;
      }
    }
    // The peer is alive but unreachable for the rank, so a retry would fail too.
    if (unreachable != null
        && requireNonNull(ranks.get(unreachable.silent())).heardAt
            > unreachableSince + spec.beatMillis()) {
      fail(Failure.of(Failure.Kind.FATAL, unreachable.text()), now);
      return;
    }
    if (closingSince != 0 && now - closingSince > CLOSING_MILLIS) {
      conclude(now);
    }
    if (closingSince != 0 || now - checkedAt < spec.beatMillis()) {
      return;
    }
    checkedAt = now;
    StallDetector running = stalls;
    if (running != null) {
      passNoticesOn();
      List<RankStatus> statuses = statuses();
      MismatchDetector.find(statuses)
          .or(() -> running.find(statuses, now))
          .ifPresent(failure -> fail(failure, now));
    } else {
      checkStartup(now, anyGangRuns);
    }
  }

  private void passNoticesOn() {
    for (RankConnection connection : ranks.values()) {
      if (!connection.leaving && supervisor.isLeaving(connection.peer())) {
        connection.leaving = true;
        byte[] notice = ControlChannel.encode(new ControlMessage.Notice());
        ranks.values().forEach(each -> each.send(notice));
      }
    }
  }

  private void checkStartup(long now, boolean anyGangRuns) {
    int slots = supervisor.slots(attempt);
    if (supervisor.waitsWithoutLimit(attempt, ranks.size())
        || (slots >= spec.tasks() && (anyGangRuns || supervisor.waitsForOwnQuery(attempt)))) {
      waitingSince = now; // The gang only waits for busy slots, so its timeout restarts.
    }
    Optional<Failure> reasonToEnd = supervisor.meeting(attempt, ranks.size());
    if (reasonToEnd.isPresent()) {
      fail(reasonToEnd.get(), now);
    } else if (now - waitingSince > spec.startMillis()) {
      fail(Failure.of(Failure.Kind.FATAL, startTimeoutText(slots)), now);
    }
  }

  private String startTimeoutText(int slots) {
    List<Integer> missing =
        IntStream.range(0, spec.size())
            .filter(rank -> !ranks.containsKey(rank))
            .limit(16)
            .boxed()
            .toList();
    String remedy =
        slots < spec.tasks()
            ? "The cluster has "
                + slots
                + " slots. Add executors or cores, ask for fewer ranks, or leave ranks out to take the slots that there are."
            : "Either the slots are busy: free them, raise spark.collectives.startTimeout, or leave ranks out to take as few as the memory allows. Or the executors cannot reach the driver: check the firewall and the setting 'ports'.";
    return "The gang needs %s ranks at once, but %s started within %s ms (startTimeout); among the missing are ranks %s. %s"
        .formatted(spec.size(), ranks.size(), spec.startMillis(), missing, remedy);
  }

  private void succeed(long now) {
    List<RankReport> reports =
        ranks.values().stream().map(rank -> requireNonNull(rank.report)).toList();
    Optional<Runnable> slow = supervisor.succeeded(attempt, peers(), reports);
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
    RankConnection silent = ranks.get(failure.silent());
    try {
      supervisor.failed(attempt, failure, silent == null ? null : silent.peer());
    } catch (RuntimeException | Error e) {
      LOG.warn("Cannot tell Spark that a gang failed", e);
    }
    end(failure, now);
  }

  private void end(@Nullable Failure failure, long now) {
    verdict = new ControlMessage.Verdict(failure);
    byte[] encoded = ControlChannel.encode(verdict);
    ranks.values().forEach(connection -> connection.sendVerdict(encoded, now));
  }

  private boolean isRank(RankConnection connection) {
    return connection.peer != null && connection.equals(ranks.get(connection.peer.rank()));
  }

  private List<RankStatus> statuses() {
    return ranks.values().stream().map(RankConnection::status).toList();
  }

  private List<Peer> peers() {
    return ranks.values().stream().map(RankConnection::peer).toList();
  }
}
