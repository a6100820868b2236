package io.sparkcollectives.internal.placement;

import io.sparkcollectives.internal.spark.GroupedPartitionsRDD;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.rdd.RDD;

/**
 * Assigns cached partitions to ranks, so that few leave the executor that holds them. The
 * partitions are assigned in waves of as many neighbours as there are ranks. Spark computed a wave
 * at about the same time, so its partitions lie on different executors.
 */
public final class LocalityPlan {
  private static final String NOWHERE = "";

  /** For each partition, the executor or host that has it, or NOWHERE. */
  private final List<String> locations;

  private final List<String> rankLocations = new ArrayList<>();

  /** An executor gets no more ranks than it has slots, or they would wait for each other. */
  LocalityPlan(List<String> locations, int ranks, int slotsPerExecutor) {
    this.locations = locations;
    Map<String, Double> unclaimed = new TreeMap<>();
    locations.forEach(location -> unclaimed.merge(location, 1.0, Double::sum));
    unclaimed.remove(NOWHERE);
    while (rankLocations.size() < ranks && !unclaimed.isEmpty()) {
      String location =
          Collections.max(unclaimed.entrySet(), Map.Entry.comparingByValue()).getKey();
      rankLocations.add(location);
      unclaimed.merge(location, -(double) locations.size() / ranks, Double::sum);
      if (Collections.frequency(rankLocations, location) == slotsPerExecutor) {
        unclaimed.remove(location);
      }
    }
    rankLocations.addAll(Collections.nCopies(ranks - rankLocations.size(), NOWHERE));
  }

  /** For each rank, a partition that lies where the rank should run; -1 if it may run anywhere. */
  int[] anchors() {
    return rankLocations.stream()
        .mapToInt(location -> location.equals(NOWHERE) ? -1 : locations.indexOf(location))
        .toArray();
  }

  /** For each wave, all ranks in the order of the partitions that they read. */
  public int[][] readers() {
    return IntStream.iterate(
            0, first -> first < locations.size(), first -> first + rankLocations.size())
        .mapToObj(this::readers)
        .toArray(int[][]::new);
  }

  private int[] readers(int first) {
    List<Integer> free = new ArrayList<>(IntStream.range(0, rankLocations.size()).boxed().toList());
    int[] readers = new int[rankLocations.size()];
    Arrays.fill(readers, -1);
    for (int i = 0; i < readers.length && first + i < locations.size(); i++) {
      String at = locations.get(first + i);
      readers[i] =
          free.stream().filter(rank -> rankLocations.get(rank).equals(at)).findFirst().orElse(-1);
      free.remove(Integer.valueOf(readers[i]));
    }
    Arrays.setAll(readers, i -> readers[i] < 0 ? free.remove(0) : readers[i]);
    return readers;
  }

  /** Each rank's partitions: one of each wave, though a rank may have none of the last. */
  int[][] partitionsByRank() {
    int[] readerOf =
        Stream.of(readers()).flatMapToInt(IntStream::of).limit(locations.size()).toArray();
    return IntStream.range(0, rankLocations.size())
        .mapToObj(rank -> IntStream.range(0, readerOf.length).filter(i -> readerOf[i] == rank))
        .map(IntStream::toArray)
        .toArray(int[][]::new);
  }

  /** Gives each rank its partitions of an RDD that is partitioned like the cached input. */
  public <T> RDD<T> group(RDD<T> input) {
    return new GroupedPartitionsRDD<>(input, partitionsByRank(), anchors());
  }
}
