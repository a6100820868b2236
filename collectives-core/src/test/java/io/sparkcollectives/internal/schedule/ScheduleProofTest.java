package io.sparkcollectives.internal.schedule;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Topology;
import io.sparkcollectives.internal.util.Unchecked;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.codehaus.janino.ExpressionEvaluator;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

class ScheduleProofTest {
  private static final Map<String, ExpressionEvaluator> COMPILED = new HashMap<>();
  private static final int[] SIZES =
      IntStream.concat(IntStream.rangeClosed(1, 64), IntStream.of(100, 255, 513, 1024)).toArray();

  static List<Named<AlgorithmTable.AlgorithmRow>> entries() {
    return AlgorithmTable.entries().stream()
        .map(entry -> Named.of(entry.collective() + " " + entry.algorithm(), entry))
        .toList();
  }

  private static List<Schedule> build(AlgorithmTable.AlgorithmRow entry, int p, int root) {
    return IntStream.range(0, p)
        .mapToObj(rank -> entry.builder().build(rank, p, root))
        .collect(Collectors.toCollection(ArrayList::new));
  }

  @ParameterizedTest
  @MethodSource("entries")
  void isCorrectAndCostsWhatTheDocsSay(AlgorithmTable.AlgorithmRow entry) throws Exception {
    String[] row = documented(entry);
    assertThat(row[5]).isEqualTo(entry.keepsOrder() ? "yes" : "no");
    for (int p : SIZES) {
      List<Schedule> schedules = build(entry, p, 0);
      Simulation run = ScheduleChecker.of(entry.collective(), schedules, 0, entry.keepsOrder());
      assertThat((double) run.rounds()).as("rounds at p = %d", p).isEqualTo(evaluate(row[3], p));
      assertThat(run.blocksSent() * blockSize(entry, schedules.get(0), p))
          .as("bytes at p = %d", p)
          .isCloseTo(evaluate(row[4], p), within(1e-6));
    }
  }

  @ParameterizedTest
  @MethodSource("entries")
  void isCorrectForEveryRoot(AlgorithmTable.AlgorithmRow entry) throws Exception {
    boolean rooted =
        EnumSet.of(Collective.BROADCAST, Collective.REDUCE, Collective.GATHER, Collective.SCATTER)
            .contains(entry.collective());
    for (int p = 1; p <= 64; p++) {
      double rounds = evaluate(documented(entry)[3], p);
      for (int root = rooted ? 0 : p - 1; root < p; root++) {
        Simulation run =
            ScheduleChecker.of(entry.collective(), build(entry, p, root), root, entry.keepsOrder());
        assertThat((double) run.rounds())
            .as("p = %d, root %d", p, root)
            .isLessThanOrEqualTo(rounds);
      }
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"ALL_REDUCE", "REDUCE_SCATTER", "ALL_GATHER", "BROADCAST", "REDUCE"})
  void hostAwareSchedulesCrossTheNetworkOnlyAsOneRankPerHostWould(Collective collective) {
    Random random = new Random(1);
    for (int p = 3; p <= 64; p++) {
      for (long bytes : new long[] {8, 1 << 17, 1 << 30}) {
        long[] machines = random.longs(p, 0, 2 + random.nextInt(p - 2)).toArray();
        HostSchedules hosts = new HostSchedules(machines);
        int root =
            collective == Collective.BROADCAST || collective == Collective.REDUCE
                ? random.nextInt(p)
                : -1;
        AlgorithmTable.AlgorithmRow entry = hosts.select(collective, bytes);
        List<Schedule> schedules =
            IntStream.range(0, p).mapToObj(rank -> hosts.build(entry, rank, root)).toList();
        ScheduleChecker.of(collective, schedules, root, false);
        long crossing =
            IntStream.range(0, p)
                .mapToLong(
                    rank ->
                        schedules.get(rank).steps().stream()
                            .filter(
                                step ->
                                    step.send() != null
                                        && machines[step.send().peer()] != machines[rank])
                            .count())
                .sum();
        int rootHost =
            root < 0
                ? -1
                : Arrays.stream(machines).boxed().distinct().toList().indexOf(machines[root]);
        assertThat(crossing)
            .isEqualTo(
                build(entry, hosts.count(), rootHost).stream()
                    .flatMap(each -> each.steps().stream())
                    .filter(step -> step.send() != null)
                    .count());
      }
    }
  }

  /** The engine runs such a pair of steps as one, so both partners must agree on it. */
  @ParameterizedTest
  @MethodSource("entries")
  void partnersAgreeOnWhichResultsReturnInPlace(AlgorithmTable.AlgorithmRow entry) {
    for (int p = 2; p <= 64; p++) {
      List<Schedule> schedules = build(entry, p, 0);
      for (int rank = 0; rank < p; rank++) {
        for (int peer = 0; peer < rank; peer++) {
          assertThat(returning(schedules.get(rank), peer, true))
              .isEqualTo(returning(schedules.get(peer), rank, false));
          assertThat(returning(schedules.get(rank), peer, false))
              .isEqualTo(returning(schedules.get(peer), rank, true));
        }
      }
    }
  }

  /** For each message to or from the peer, whether its result is swapped back in place. */
  private static List<Boolean> returning(Schedule schedule, int peer, boolean sending) {
    List<Boolean> repliesInPlace = new ArrayList<>();
    for (int i = 0; i < schedule.steps().size(); i++) {
      Step step = schedule.steps().get(i);
      if (sending
          ? step.send() != null && step.send().peer() == peer
          : step.receive() != null && step.receive().peer() == peer) {
        repliesInPlace.add(schedule.swapsBackAfter(i));
      }
    }
    return repliesInPlace;
  }

  @Test
  void autoSendsTheLeastBytesInFewRoundsOnAnyNumberOfRanks() {
    for (int p : IntStream.concat(IntStream.of(SIZES), IntStream.of(1000)).toArray()) {
      List<Schedule> schedules = build(largeAllReduce(p, true), p, 0);
      int log = Integer.SIZE - Integer.numberOfLeadingZeros(p - 1);
      for (Schedule schedule : schedules) {
        assertThat(schedule.steps()).as("p = %d", p).hasSize(2 * log);
        assertThat(schedule.blocks()).isEqualTo(p);
        assertThat(schedule.steps().stream().mapToInt(step -> step.send().blocks().length).sum())
            .isEqualTo(2 * (p - 1));
      }
      assertThat(largeAllReduce(p, false).keepsOrder()).isTrue();
    }
  }

  private static AlgorithmTable.AlgorithmRow largeAllReduce(int p, boolean commutative) {
    return AlgorithmTable.select(
        "allReduce", Collective.ALL_REDUCE, Algorithm.AUTO, p, 16 << 20, false, commutative);
  }

  @Test
  void builtInTopologiesReduceAndBroadcast() {
    for (int p : SIZES) {
      for (int root : new int[] {0, p / 2, p - 1}) {
        for (Topology topology :
            List.of(
                Topology.star(p, root),
                Topology.chain(p, root),
                Topology.binomial(p, root),
                Topology.kNomial(p, root, 3),
                Topology.kAry(p, root, 3))) {
          List<Schedule> up =
              IntStream.range(0, p)
                  .mapToObj(rank -> TopologySchedules.reduce(topology, rank, true))
                  .toList();
          List<Schedule> down =
              IntStream.range(0, p)
                  .mapToObj(rank -> TopologySchedules.broadcast(topology, rank))
                  .toList();
          assertThat(ScheduleChecker.of(Collective.REDUCE, up, root, false).blocksSent())
              .isEqualTo(p - 1);
          assertThat(ScheduleChecker.of(Collective.BROADCAST, down, root, true).blocksSent())
              .isEqualTo(p - 1);
        }
      }
    }
  }

  private static void assertRejected(
      Algorithm algorithm, Predicate<Integer> where, Consumer<List<Step>> damage, String reason) {
    List<Schedule> schedules =
        build(
            AlgorithmTable.select("allReduce", Collective.ALL_REDUCE, algorithm, 4, 0, false, true),
            4,
            0);
    for (int rank = 0; rank < 4; rank++) {
      List<Step> steps = new ArrayList<>(schedules.get(rank).steps());
      if (where.test(rank)) {
        damage.accept(steps);
      }
      schedules.set(rank, new Schedule(schedules.get(rank).blocks(), steps));
    }
    assertThatThrownBy(() -> ScheduleChecker.of(Collective.ALL_REDUCE, schedules, 0, false))
        .isInstanceOf(AssertionError.class)
        .hasMessage(reason);
  }

  @Test
  void rejectsADroppedStep() {
    assertRejected(Algorithm.RING, rank -> true, steps -> steps.remove(1), "an input is missing");
    assertRejected(
        Algorithm.RECURSIVE_DOUBLING,
        rank -> rank == 2,
        steps -> steps.remove(1),
        "the ranks deadlock");
  }

  @Test
  void rejectsADoubledStep() {
    assertRejected(
        Algorithm.RING,
        rank -> true,
        steps -> steps.add(0, steps.get(0)),
        "an input is counted twice");
  }

  @Test
  void rejectsCrossedSteps() {
    assertRejected(
        Algorithm.RING,
        rank -> rank == 1,
        steps -> Collections.swap(steps, 0, 1),
        "the two ends mean different blocks");
    assertRejected(
        Algorithm.RECURSIVE_DOUBLING,
        rank -> rank == 0 || rank == 3,
        Collections::reverse,
        "the ranks deadlock");
  }

  @Test
  void rejectsRanksThatWouldGetDifferentBits() {
    Consumer<List<Step>> alwaysOnTheRight =
        steps ->
            steps.replaceAll(
                step ->
                    new Step(
                        step.send(),
                        new Step.Receive(
                            step.receive().peer(), step.receive().blocks(), Step.Merge.ON_RIGHT),
                        List.of()));
    assertRejected(
        Algorithm.RECURSIVE_DOUBLING,
        rank -> true,
        alwaysOnTheRight,
        "the ranks build different expressions");
  }

  /** The size of one block, as a fraction of the whole vector. */
  private static double blockSize(AlgorithmTable.AlgorithmRow entry, Schedule schedule, int p) {
    return switch (entry.collective()) {
      case BARRIER -> 0;
      case ALL_TO_ALL -> 1.0 / p;
      default -> entry.algorithm() == Algorithm.ALL_GATHER ? 1 : 1.0 / schedule.blocks();
    };
  }

  private static String[] documented(AlgorithmTable.AlgorithmRow entry) throws IOException {
    String call = entry.collective().name().replace("_", "");
    return Files.readAllLines(Path.of("../docs/collectives.md")).stream()
        .map(line -> line.split("\\s*\\|\\s*", -1))
        .filter(
            cells ->
                cells.length > 6
                    && cells[1].equalsIgnoreCase(call)
                    && cells[2].equals(entry.algorithm().name()))
        .findAny()
        .orElseThrow();
  }

  private static double evaluate(String formula, int p) throws Exception {
    double f = 31 - Integer.numberOfLeadingZeros(p);
    double q = Integer.highestOneBit(p);
    double e = p > q ? 1 : 0;
    double ones = IntStream.range(0, p).map(Integer::bitCount).sum();
    Object[] values = {(double) p, 1.0, f + e, f, q, p - q, e, ones};
    return (Double)
        COMPILED
            .computeIfAbsent(formula, unused -> Unchecked.call(() -> compile(formula)))
            .evaluate(values);
  }

  private static ExpressionEvaluator compile(String formula) throws Exception {
    ExpressionEvaluator evaluator = new ExpressionEvaluator();
    String[] names = {"p", "n", "L", "f", "q", "r", "e", "S"};
    evaluator.setParameters(
        names, Collections.nCopies(names.length, double.class).toArray(Class<?>[]::new));
    evaluator.setExpressionType(double.class);
    evaluator.cook(formula.replace("`", ""));
    return evaluator;
  }
}
