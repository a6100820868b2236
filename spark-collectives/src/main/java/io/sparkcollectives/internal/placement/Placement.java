package io.sparkcollectives.internal.placement;

import io.sparkcollectives.internal.spark.Lineage;
import io.sparkcollectives.internal.spark.RankShuffledRDD;
import io.sparkcollectives.internal.spark.RunsRDD;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Iterators;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;

/**
 * Brings inputs to one partition for each rank of a gang. An item goes to the same rank whenever
 * its partition is computed again, and an input with a fixed order arrives in a fixed order.
 */
public final class Placement {
  private final int ranks;
  private final List<Integer> shuffles = new ArrayList<>();
  private int[] resultStarts;

  public Placement(int ranks) {
    this.ranks = ranks;
    this.resultStarts = IntStream.rangeClosed(0, ranks).toArray();
  }

  /** Whether the input can share a stage with the ranks as it is. */
  public boolean fits(RDD<?> input) {
    return Lineage.stageOf(input).stream()
        .allMatch(rdd -> rdd.getNumPartitions() == ranks && !Lineage.isBarrier(rdd));
  }

  /** Neighbouring partitions go whole to one rank, so that rank order is input order. */
  public RDD<byte[]> inOrder(RDD<byte[]> chunks) {
    return fits(chunks) ? chunks : inOrder(chunks, chunks.getNumPartitions(), ranks);
  }

  private RDD<byte[]> inOrder(RDD<byte[]> chunks, int partitions, int size) {
    JavaRDD<Tuple2<Integer, byte[]>> keyed =
        chunks
            .toJavaRDD()
            .mapPartitionsWithIndex(
                (partition, each) -> {
                  Integer rank = (int) ((long) partition * size / partitions);
                  return Iterators.map(each, chunk -> new Tuple2<>(rank, chunk));
                },
                false);
    return shuffle(
        keyed,
        chunks,
        rank -> IntStream.range(first(rank, partitions, size), first(rank + 1, partitions, size)));
  }

  /** The same runs of partitions, each read by one task with no shuffle. */
  public <T> RDD<T> runs(RDD<T> items) {
    int partitions = items.getNumPartitions();
    return new RunsRDD<>(
        items,
        IntStream.rangeClosed(0, ranks).map(rank -> first(rank, partitions, ranks)).toArray());
  }

  /** Whether a rank's task may compute the partitions of {@link #runs}. */
  public boolean canJoin(RDD<?> input) {
    return input.getNumPartitions() >= ranks
        && Lineage.stageOf(input).stream().noneMatch(Lineage::isBarrier);
  }

  /**
   * How fewer partitions than ranks are cut into one run of rows for each rank. Without a fixed
   * order a rerun would cut elsewhere, so the ranks of one partition give one partition again.
   */
  Cuts cuts(RDD<?> input) {
    Cuts cuts = new Cuts(input.getNumPartitions(), ranks, !Lineage.hasFixedOrder(input));
    resultStarts =
        IntStream.rangeClosed(0, cuts.apart() ? cuts.partitions() : ranks)
            .map(i -> cuts.apart() ? cuts.firstRank(i) : i)
            .toArray();
    return cuts;
  }

  /** The first rank of each partition of a lazy result, and then the number of ranks. */
  public int[] resultStarts() {
    return resultStarts;
  }

  int ranks() {
    return ranks;
  }

  /** The first partition that goes to that rank or a later one. */
  private static int first(int rank, int partitions, int ranks) {
    return partitions - BlockLayout.proportionalStart(partitions, ranks, ranks - rank);
  }

  /**
   * The items for a user's function. If the RDD has a partitioner its partitions stay whole, and
   * otherwise all ranks get as many items, unless there is a partition for each.
   */
  public <T> RDD<T> objects(RDD<T> items) {
    boolean keyed = items.partitioner().isDefined();
    return inPlace(items, keyed)
        .orElseGet(
            () ->
                shuffled(items, new ObjectFormat<>(), keyed)
                    .toJavaRDD()
                    .mapPartitions(ObjectFormat::<T>read)
                    .rdd());
  }

  /** One partition for each rank, if that takes no shuffle. */
  <T> Optional<RDD<T>> inPlace(RDD<T> items, boolean wholePartitions) {
    if (fits(items)) {
      return Optional.of(items);
    }
    return wholePartitions && canJoin(items) ? Optional.of(runs(items)) : Optional.empty();
  }

  /** The format's chunks, with whole partitions or with equally many items for each rank. */
  <T> RDD<byte[]> shuffled(RDD<T> items, ItemFormat<T> format, boolean wholePartitions) {
    int partitions = items.getNumPartitions();
    if (wholePartitions || partitions == ranks) {
      Distributor<T> packer = new Distributor<>(format, 1, true);
      return inOrder(deal(items, packer).map(Tuple2::_2).rdd(), partitions, ranks);
    }
    Distributor<T> distributor = new Distributor<>(format, ranks, Lineage.hasFixedOrder(items));
    return shuffle(deal(items, distributor), items, rank -> IntStream.range(0, partitions));
  }

  private static <T> JavaRDD<Tuple2<Integer, byte[]>> deal(
      RDD<T> items, Distributor<T> distributor) {
    return items.toJavaRDD().mapPartitionsWithIndex(distributor::deal, false);
  }

  /** Each chunk goes to the rank that it names. */
  public RDD<byte[]> addressed(JavaRDD<Tuple2<Integer, byte[]>> keyed) {
    int partitions = keyed.getNumPartitions();
    return shuffle(keyed, keyed.rdd(), rank -> IntStream.range(0, partitions));
  }

  private RDD<byte[]> shuffle(
      JavaRDD<Tuple2<Integer, byte[]>> keyed, RDD<?> source, RankShuffledRDD.Senders senders) {
    RankShuffledRDD<byte[]> shuffle = RankShuffledRDD.ofChunks(keyed.rdd(), source, ranks, senders);
    shuffles.add(shuffle.shuffleId());
    return shuffle.toJavaRDD().map(Tuple2::_2).rdd();
  }

  /** Those that this has made. */
  public List<Integer> shuffles() {
    return List.copyOf(shuffles);
  }
}
