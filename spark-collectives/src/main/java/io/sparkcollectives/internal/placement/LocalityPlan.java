package io.sparkcollectives.internal.placement;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Assigns cached partitions to ranks, so that few leave the executor that holds them. The
 * partitions are assigned in waves of as many neighbours as there are ranks. Spark computed a wave
 * at about the same time, so its partitions lie on different executors.
 */
public final class LocalityPlan {
  private static final String NOWHERE = "";

  /** For each partition, the executor or host that has it, or NOWHERE. */
  private final List<String> partitionLocations;

  private final List<String> rankLocations = new ArrayList<>();

  /** An executor gets no more ranks than it has slots, or they would wait for each other. */
  public LocalityPlan(List<String> partitionLocations, int ranks, int slotsPerExecutor) {
    this.partitionLocations = partitionLocations;
    Map<String, Double> unclaimed = new TreeMap<>();
    partitionLocations.forEach(holder -> unclaimed.merge(holder, 1.0, Double::sum));
    unclaimed.remove(NOWHERE);
    while (rankLocations.size() < ranks && !unclaimed.isEmpty()) {
      String location =
          Collections.max(unclaimed.entrySet(), Map.Entry.comparingByValue()).getKey();
      rankLocations.add(location);
      unclaimed.merge(location, -(double) partitionLocations.size() / ranks, Double::sum);
      if (Collections.frequency(rankLocations, location) == slotsPerExecutor) {
        unclaimed.remove(location);
      }
    }
    rankLocations.addAll(Collections.nCopies(ranks - rankLocations.size(), NOWHERE));
  }

  /** For each rank, a partition that lies where the rank should run; -1 if it may run anywhere. */
  public int[] anchors() {
    return rankLocations.stream()
        .mapToInt(location -> location.equals(NOWHERE) ? -1 : partitionLocations.indexOf(location))
        .toArray();
  }

  /** For each wave, all ranks in the order of the partitions that they read. */
  public int[][] readers() {
    return IntStream.iterate(
            0, first -> first < partitionLocations.size(), first -> first + rankLocations.size())
        .mapToObj(this::readers)
        .toArray(int[][]::new);
  }

  private int[] readers(int first) {
    List<Integer> free = new ArrayList<>(IntStream.range(0, rankLocations.size()).boxed().toList());
    int[] readers = new int[rankLocations.size()];
    Arrays.fill(readers, -1);
    for (int i = 0; i < readers.length && first + i < partitionLocations.size(); i++) {
      String holder = partitionLocations.get(first + i);
      readers[i] =
          free.stream()
              .filter(rank -> rankLocations.get(rank).equals(holder))
              .findFirst()
              .orElse(-1);
      free.remove(Integer.valueOf(readers[i]));
    }
    Arrays.setAll(readers, i -> readers[i] < 0 ? free.remove(0) : readers[i]);
    return readers;
  }

  /** Each rank's partitions: one of each wave, though a rank may have none of the last. */
  public int[][] partitionsByRank() {
    int[] readerOf = Stream.of(readers()).flatMapToInt(IntStream::of).toArray();
    int[][] partitions = new int[rankLocations.size()][];
    Arrays.setAll(
        partitions,
        rank ->
            IntStream.range(0, partitionLocations.size())
                .filter(i -> readerOf[i] == rank)
                .toArray());
    return partitions;
  }
}
