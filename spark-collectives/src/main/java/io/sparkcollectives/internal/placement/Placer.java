package io.sparkcollectives.internal.placement;

import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.objects.TensorBytes;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.spark.Lineage;
import io.sparkcollectives.internal.spark.RankShuffledRDD;
import io.sparkcollectives.internal.spark.RunsRDD;
import io.sparkcollectives.spi.BlockLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import scala.Tuple2;

/**
 * Brings inputs to one partition for each rank of a gang. An item goes to the same rank whenever
 * its partition is computed again, and an input with a fixed order arrives in a fixed order.
 */
public final class Placer {
  private final int ranks;
  private final IntSupplier slots;
  private final IntSupplier slotsPerExecutor;
  private final List<Integer> shuffles = new ArrayList<>();
  private int[] resultStarts;

  /**
   * @param slots the cluster's slots, which other ranks may leave idle
   * @param slotsPerExecutor is asked only for a cached input
   */
  public Placer(int ranks, IntSupplier slots, IntSupplier slotsPerExecutor) {
    this.ranks = ranks;
    this.slots = slots;
    this.slotsPerExecutor = slotsPerExecutor;
    this.resultStarts = IntStream.rangeClosed(0, ranks).toArray();
  }

  /** Whether the input can share a stage with the ranks as it is. */
  public boolean fits(RDD<?> input) {
    return fits(input, ranks);
  }

  public static boolean fits(RDD<?> input, int ranks) {
    return Lineage.stageOf(input).stream()
        .allMatch(rdd -> rdd.getNumPartitions() == ranks && !Lineage.isBarrier(rdd));
  }

  /** Neighbouring partitions go whole to one rank, so that rank order is input order. */
  public RDD<byte[]> inOrder(RDD<byte[]> chunks) {
    return fits(chunks) ? chunks : shuffledInOrder(chunks);
  }

  /**
   * A run of the rows for each rank, so that rank order is input order. Partitions are cut only if
   * there are fewer than ranks. The rows may be reused.
   */
  public RDD<InternalRow> inOrder(JavaRDD<InternalRow> rows, StructType schema) {
    int partitions = rows.getNumPartitions();
    // A stage of its own would compute the input no sooner.
    boolean inPlace = ranks >= slots.getAsInt() || Lineage.isCached(rows.rdd());
    if (fits(rows.rdd())) {
      return rows.rdd();
    } else if (inPlace && canJoin(rows.rdd())) {
      return runs(rows.rdd());
    }
    RDD<byte[]> chunks;
    if (partitions >= ranks || partitions == 0) {
      chunks = inOrder(rows.mapPartitions(each -> RowChunks.pack(each, schema)).rdd());
    } else {
      Cuts cuts = cuts(rows.rdd());
      chunks =
          addressed(rows.mapPartitionsWithIndex((i, each) -> cuts.cut(i, each, schema), false));
    }
    return RowChunks.unpack(chunks.toJavaRDD(), schema.size()).rdd();
  }

  private RDD<byte[]> shuffledInOrder(RDD<byte[]> chunks) {
    BlockLayout runs = BlockLayout.even(chunks.getNumPartitions(), ranks);
    JavaRDD<Tuple2<Integer, byte[]>> keyed =
        chunks
            .toJavaRDD()
            .mapPartitionsWithIndex(
                (partition, each) -> {
                  Integer rank = runs.blockOf(partition);
                  return transform(each, chunk -> new Tuple2<>(rank, chunk));
                },
                false);
    return shuffle(keyed, chunks, rank -> IntStream.range(runs.start(rank), runs.end(rank)));
  }

  /** Like {@link #inOrder(RDD)}, for tensors of any size. */
  public JavaRDD<Tensor> tensorsInOrder(JavaRDD<Tensor> tensors) {
    return inOrder(tensors.flatMap(TensorBytes::write).rdd())
        .toJavaRDD()
        .mapPartitions(TensorBytes::readAll);
  }

  /** Where ranks should read a cached input that has more partitions than they; else empty. */
  public Optional<Locality> locality(RDD<?> input) {
    return Lineage.isCached(input) && !fits(input) && canJoin(input)
        ? Optional.of(new Locality(Lineage.holders(input), ranks, slotsPerExecutor.getAsInt()))
        : Optional.empty();
  }

  /** The same runs of partitions, each read by one task with no shuffle. */
  public <T> RDD<T> runs(RDD<T> items) {
    int partitions = items.getNumPartitions();
    return new RunsRDD<>(
        items,
        IntStream.rangeClosed(0, ranks)
            .map(rank -> BlockLayout.evenStart(partitions, ranks, rank))
            .toArray());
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
  private Cuts cuts(RDD<?> input) {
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

  /** The number of ranks. */
  public int size() {
    return ranks;
  }

  /**
   * The items for a user's function. If the RDD has a partitioner its partitions stay whole, and
   * otherwise all ranks get as many items, unless there is a partition for each.
   */
  public <T> RDD<T> dealt(RDD<T> items) {
    boolean keyed = items.partitioner().isDefined();
    return inPlace(items, keyed)
        .orElseGet(
            () ->
                shuffled(items, new ObjectFormat<>(), keyed)
                    .toJavaRDD()
                    .mapPartitions(ObjectFormat::<T>read)
                    .rdd());
  }

  /** The same for rows, which are shuffled as bytes and so need no serializer. */
  public RDD<InternalRow> dealt(
      JavaRDD<InternalRow> rows, StructType schema, boolean wholePartitions) {
    return inPlace(rows.rdd(), wholePartitions)
        .orElseGet(
            () -> {
              RDD<byte[]> single =
                  rows.mapPartitions(each -> RowChunks.pack(each, schema, 0)).rdd();
              return RowChunks.unpack(
                      shuffled(single, new RowFormat(schema), wholePartitions).toJavaRDD(),
                      schema.size())
                  .rdd();
            });
  }

  /** One partition for each rank, if that takes no shuffle. */
  private <T> Optional<RDD<T>> inPlace(RDD<T> items, boolean wholePartitions) {
    if (fits(items)) {
      return Optional.of(items);
    }
    return wholePartitions && canJoin(items) ? Optional.of(runs(items)) : Optional.empty();
  }

  /** The format's chunks, with whole partitions or with equally many items for each rank. */
  private <T> RDD<byte[]> shuffled(RDD<T> items, ItemFormat<T> format, boolean wholePartitions) {
    int partitions = items.getNumPartitions();
    if (wholePartitions || partitions == ranks) {
      Distributor<T> packer = new Distributor<>(format, 1, true);
      return shuffledInOrder(deal(items, packer).map(Tuple2::_2).rdd());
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

  /** Ids of the shuffles that placed the rows, so that an eager call can remove their files. */
  public List<Integer> shuffles() {
    return List.copyOf(shuffles);
  }
}
