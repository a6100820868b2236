package io.sparkcollectives.internal.placement;

import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.objects.TensorBytes;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.spark.GroupedPartitionsRDD;
import io.sparkcollectives.internal.spark.Lineage;
import io.sparkcollectives.internal.spark.RankShuffledRDD;
import io.sparkcollectives.spi.BlockLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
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
   * Makes a placer for one launch of a gang.
   *
   * @param slots the cluster's slots, of which the ranks may leave some idle
   * @param slotsPerExecutor is called only for a cached input
   */
  public Placer(int ranks, IntSupplier slots, IntSupplier slotsPerExecutor) {
    this.ranks = ranks;
    this.slots = slots;
    this.slotsPerExecutor = slotsPerExecutor;
    this.resultStarts = evenStarts(ranks, ranks);
  }

  /** Whether the ranks can compute the input in their own tasks, with no shuffle. */
  public boolean fits(RDD<?> input) {
    return fits(input, ranks);
  }

  /** Whether all RDDs of the input's stage have that many partitions, and none is a barrier RDD. */
  public static boolean fits(RDD<?> input, int ranks) {
    return Lineage.stageOf(input).stream()
        .allMatch(rdd -> rdd.getNumPartitions() == ranks && !Lineage.isBarrier(rdd));
  }

  /** Neighbouring partitions go whole to one rank, so that rank order is input order. */
  public RDD<byte[]> inOrder(RDD<byte[]> chunks) {
    return fits(chunks) ? chunks : shuffledInOrder(chunks);
  }

  /**
   * Gives each rank a contiguous range of the rows, so that rank order is input order. Partitions
   * are split only if there are fewer of them than ranks. The result may reuse its row objects.
   */
  public RDD<InternalRow> inOrder(JavaRDD<InternalRow> rows, StructType schema) {
    int partitions = rows.getNumPartitions();
    // If the ranks fill all slots, a separate stage would compute the input no faster.
    boolean inPlace = ranks >= slots.getAsInt() || Lineage.isCached(rows.rdd());
    if (fits(rows.rdd())) {
      return rows.rdd();
    } else if (inPlace && canGroup(rows.rdd())) {
      return grouped(rows.rdd());
    }
    RDD<byte[]> chunks;
    if (partitions >= ranks || partitions == 0) {
      chunks = inOrder(rows.mapPartitions(each -> RowChunks.pack(each, schema)).rdd());
    } else {
      PartitionSplitter splitter = splitter(rows.rdd());
      chunks =
          addressed(
              rows.mapPartitionsWithIndex((i, each) -> splitter.split(i, each, schema), false));
    }
    return RowChunks.unpack(chunks.toJavaRDD(), schema.size()).rdd();
  }

  private RDD<byte[]> shuffledInOrder(RDD<byte[]> chunks) {
    BlockLayout groups = BlockLayout.even(chunks.getNumPartitions(), ranks);
    JavaRDD<Tuple2<Integer, byte[]>> keyed =
        chunks
            .toJavaRDD()
            .mapPartitionsWithIndex(
                (partition, each) -> {
                  Integer rank = groups.blockOf(partition);
                  return transform(each, chunk -> new Tuple2<>(rank, chunk));
                },
                false);
    return shuffle(keyed, chunks, rank -> IntStream.range(groups.start(rank), groups.end(rank)));
  }

  /** Like {@link #inOrder(RDD)}, for tensors of any size. */
  public JavaRDD<Tensor> tensorsInOrder(JavaRDD<Tensor> tensors) {
    return inOrder(tensors.flatMap(TensorBytes::write).rdd())
        .toJavaRDD()
        .mapPartitions(TensorBytes::readAll);
  }

  /** Plans local reads of a cached input that has more partitions than ranks; null for others. */
  public @Nullable LocalityPlan locality(RDD<?> input) {
    return Lineage.isCached(input) && !fits(input) && canGroup(input)
        ? new LocalityPlan(Lineage.locations(input), ranks, slotsPerExecutor.getAsInt())
        : null;
  }

  /** Gives each rank a range of whole partitions, which its task computes with no shuffle. */
  public <T> RDD<T> grouped(RDD<T> items) {
    return new GroupedPartitionsRDD<>(items, evenStarts(items.getNumPartitions(), ranks));
  }

  /** Whether {@link #grouped} can be used on the input. */
  public boolean canGroup(RDD<?> input) {
    return input.getNumPartitions() >= ranks
        && Lineage.stageOf(input).stream().noneMatch(Lineage::isBarrier);
  }

  /**
   * Plans the split of fewer partitions than ranks. Without a fixed order a rerun would split at
   * other rows, so the ranks that share a partition also share one partition of the result.
   */
  private PartitionSplitter splitter(RDD<?> input) {
    int partitions = input.getNumPartitions();
    PartitionSplitter splitter =
        new PartitionSplitter(partitions, ranks, !Lineage.hasFixedOrder(input));
    resultStarts = splitter.aligned() ? evenStarts(ranks, partitions) : evenStarts(ranks, ranks);
    return splitter;
  }

  private static int[] evenStarts(int total, int blocks) {
    return IntStream.rangeClosed(0, blocks)
        .map(i -> BlockLayout.evenStart(total, blocks, i))
        .toArray();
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
   * Places items for a user's function. The partitions of an RDD with a partitioner stay whole.
   * Otherwise all ranks get equally many items, unless there is one partition for each rank.
   */
  public <T> RDD<T> dealt(RDD<T> items) {
    boolean keyed = items.partitioner().isDefined();
    if (fits(items)) {
      return items;
    } else if (keyed && canGroup(items)) {
      return grouped(items);
    }
    return shuffled(items.toJavaRDD(), new ObjectFormat<>(), keyed)
        .mapPartitions(ObjectFormat::<T>read)
        .rdd();
  }

  /** Like {@link #dealt(RDD)}, for rows. They are shuffled as bytes, and need no serializer. */
  public RDD<InternalRow> dealt(JavaRDD<InternalRow> rows, StructType schema, boolean keyed) {
    if (fits(rows.rdd())) {
      return rows.rdd();
    } else if (keyed && canGroup(rows.rdd())) {
      return grouped(rows.rdd());
    }
    JavaRDD<byte[]> singleRows = rows.mapPartitions(each -> RowChunks.pack(each, schema, 0));
    return RowChunks.unpack(shuffled(singleRows, new RowFormat(schema), keyed), schema.size())
        .rdd();
  }

  /** Shuffles items in the format's chunks: whole partitions, or equally many to each rank. */
  private <T> JavaRDD<byte[]> shuffled(JavaRDD<T> items, ItemFormat<T> format, boolean keyed) {
    int partitions = items.getNumPartitions();
    if (keyed || partitions == ranks) {
      ItemPartitioner<T> packer = new ItemPartitioner<>(format, 1, true);
      JavaRDD<byte[]> chunks = items.mapPartitionsWithIndex(packer::deal, false).map(Tuple2::_2);
      return shuffledInOrder(chunks.rdd()).toJavaRDD();
    }
    ItemPartitioner<T> dealer =
        new ItemPartitioner<>(format, ranks, Lineage.hasFixedOrder(items.rdd()));
    JavaRDD<Tuple2<Integer, byte[]>> chunks = items.mapPartitionsWithIndex(dealer::deal, false);
    return shuffle(chunks, items.rdd(), rank -> IntStream.range(0, partitions)).toJavaRDD();
  }

  /** Shuffles each chunk to the rank that is its key. */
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
