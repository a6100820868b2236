package io.sparkcollectives.internal.schedule;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Checks, on a simulation, that schedules leave on each rank what their collective promises. */
final class ScheduleChecker {
  private ScheduleChecker() {}

  static Simulation of(
      Collective collective, List<Schedule> schedules, int root, boolean keepsOrder) {
    int p = schedules.size();
    int[] all =
        collective == Collective.ALL_TO_ALL
            ? new int[0]
            : IntStream.range(0, schedules.get(0).blocks()).toArray();
    boolean byGather = schedules.get(0).foldsBlocks();
    Simulation.Inputs inputs =
        rank ->
            switch (collective) {
              case ALL_GATHER, GATHER, BARRIER -> new int[] {rank};
              case ALL_TO_ALL -> IntStream.range(rank * p, rank * p + p).toArray();
              case BROADCAST, SCATTER -> rank == root ? all : new int[0];
              default -> byGather ? new int[] {rank} : all;
            };
    Simulation run = new Simulation(schedules, inputs, byGather);
    Map<Integer, Simulation.Expression> agreed = new HashMap<>();
    for (int rank = 0; rank < p; rank++) {
      for (int block : outputs(collective, all, rank, p, root, byGather)) {
        int[] from = sources(collective, block, rank, p, root);
        Simulation.Expression result = run.result(rank, block, from[0], from[1]);
        Simulation.verify(result.inRankOrder || !keepsOrder, "the inputs are out of rank order");
        if (collective == Collective.ALL_REDUCE) {
          Simulation.verify(
              agreed.computeIfAbsent(byGather ? 0 : block, unused -> result).equals(result),
              "the ranks build different expressions");
        }
      }
    }
    return run;
  }

  private static int[] outputs(
      Collective collective, int[] all, int rank, int p, int root, boolean byGather) {
    return switch (collective) {
      case REDUCE_SCATTER, SCATTER -> new int[] {rank};
      case ALL_TO_ALL -> IntStream.range(0, p).map(source -> source * p + rank).toArray();
      case REDUCE, GATHER -> rank == root ? all : new int[0];
      default -> byGather ? new int[] {rank} : all;
    };
  }

  private static int[] sources(Collective collective, int block, int rank, int p, int root) {
    return switch (collective) {
      case ALL_REDUCE, REDUCE_SCATTER, REDUCE -> new int[] {0, p};
      case ALL_GATHER, GATHER, BARRIER -> new int[] {block, block + 1};
      case ALL_TO_ALL -> new int[] {block / p, block / p + 1};
      case BROADCAST, SCATTER -> new int[] {root, root + 1};
      case SCAN -> new int[] {0, rank + 1};
    };
  }
}
