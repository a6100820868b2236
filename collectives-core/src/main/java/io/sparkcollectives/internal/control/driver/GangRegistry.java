package io.sparkcollectives.internal.control.driver;

import com.google.common.cache.CacheBuilder;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ControlChannel;
import io.sparkcollectives.internal.control.protocol.ControlMessage;
import io.sparkcollectives.internal.control.protocol.ControlMessage.Verdict;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import java.io.IOException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** All gangs of one driver. Routes each message to its gang, and breaks deadlocks over slots. */
final class GangRegistry {
  private static final int ENDED_KEPT = 1024;

  /** Time for Spark to kill a speculative copy, before that copy asks for a new attempt. */
  private static final long DUPLICATE_MILLIS = 3000;

  /** Gangs that have held some slots this long, with no rank arriving, block each other. */
  private static final long SLOT_DEADLOCK_MILLIS = 2000;

  private static final Failure START_AGAIN =
      Failure.of(
          Failure.Kind.RESTART,
          "A rank was launched again on its own; the whole gang must run again.");

  private final Supervisor supervisor;
  private final Consumer<LongConsumer> later;
  private final Map<Attempt, GangState> live = new HashMap<>();
  private final Map<Attempt, Verdict> ended =
      CacheBuilder.newBuilder()
          .concurrencyLevel(1)
          .maximumSize(ENDED_KEPT)
          .<Attempt, Verdict>build()
          .asMap();

  /** {@code later} runs a task on the coordinator's thread, and gives it the time. */
  GangRegistry(Supervisor supervisor, Consumer<LongConsumer> later) {
    this.later = later;
    this.supervisor = supervisor;
  }

  boolean isEmpty() {
    return live.isEmpty();
  }

  void expect(Attempt attempt, GangSpec spec, long now) {
    if (!ended.containsKey(attempt)) {
      gang(attempt, spec, now);
    }
  }

  void dismiss(Attempt attempt, String reason, long now) {
    withGang(attempt, now, gang -> gang.fail(Failure.of(Failure.Kind.RESTART, reason), now));
  }

  void hear(RankConnection connection, ControlMessage message, long now) {
    // Log lines are shown even if they arrive after the gang's verdict.
    if (message instanceof ControlMessage.Log log && connection.peer != null) {
      supervisor.logged(connection.attempt, connection.peer.rank(), log.text());
      return;
    }
    if (!(message instanceof ControlMessage.Join join)) {
      withGang(connection.attempt, now, gang -> gang.hear(connection, message, now));
      return;
    }
    connection.peer = join.peer();
    connection.beatMillis = join.spec().beatMillis();
    if (!ended.containsKey(connection.attempt)) {
      gang(connection.attempt, join.spec(), now);
    }
    // The connection is dismissed unless its gang accepts it as a rank.
    connection.dismissAt = now + DUPLICATE_MILLIS;
    withGang(connection.attempt, now, gang -> gang.join(connection, now));
    dismissIfDue(connection, now);
  }

  /** Sends away a rank that joined twice, or after its gang had ended. */
  void dismissIfDue(RankConnection connection, long now) {
    if (connection.dismissAt == 0 || connection.verdictSentAt != 0) {
      return;
    }
    Verdict verdict = ended.get(connection.attempt);
    if (live.containsKey(connection.attempt)) {
      connection.dismissAt = now + DUPLICATE_MILLIS;
    } else if (verdict != null && verdict.failure() != null) {
      connection.sendVerdict(ControlChannel.encode(verdict), now);
    } else if (now >= connection.dismissAt) {
      connection.sendVerdict(ControlChannel.encode(new Verdict(START_AGAIN)), now);
    }
  }

  void lose(RankConnection connection, IOException reason, long now) {
    withGang(connection.attempt, now, gang -> gang.lose(connection, reason, now));
  }

  void tick(long now) {
    boolean anyRunning = live.values().stream().anyMatch(GangState::hasStarted);
    for (Attempt attempt : List.copyOf(live.keySet())) {
      withGang(attempt, now, gang -> gang.tick(now, anyRunning));
    }
    if (!anyRunning) {
      Failure yielded =
          Failure.of(Failure.Kind.YIELDED, "The gang gave its slots to an earlier one.");
      live.entrySet().stream()
          .filter(each -> each.getValue().hasHeldSlotsSince(now - SLOT_DEADLOCK_MILLIS))
          .map(Map.Entry::getKey)
          .sorted(Comparator.comparingInt(Attempt::stage))
          .skip(1)
          .toList()
          .forEach(attempt -> withGang(attempt, now, gang -> gang.fail(yielded, now)));
    }
  }

  private GangState gang(Attempt attempt, GangSpec spec, long now) {
    Runnable conclude =
        () -> later.accept(then -> withGang(attempt, then, gang -> gang.conclude(then)));
    return live.computeIfAbsent(
        attempt, unused -> new GangState(attempt, spec, supervisor, conclude, now));
  }

  /** Runs an action on a live gang, and retires the gang if it then has a verdict. */
  private void withGang(Attempt attempt, long now, Consumer<GangState> action) {
    GangState gang = live.get(attempt);
    if (gang == null) {
      return;
    }
    try {
      action.accept(gang);
    } catch (RuntimeException | Error e) {
      gang.fail(Failure.thrown(Failure.Kind.FATAL, "The driver failed to watch the gang", e), now);
    }
    Verdict verdict = gang.verdict();
    if (verdict != null) {
      live.remove(attempt);
      ended.put(attempt, verdict);
    }
  }
}
