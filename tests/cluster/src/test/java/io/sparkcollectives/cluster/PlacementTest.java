package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import java.io.Serializable;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/** How a gang's input reaches its ranks: skew is evened out, and read partitions are freed. */
class PlacementTest {
  private static final StructType SCHEMA = StructType.fromDDL("id long, payload binary");

  /** A row's id is its partition times this, plus its position. */
  private static final long IDS_PER_PARTITION = 1_000_000;

  private static SparkSession spark;
  private static volatile WeakReference<Object> lastPartition = new WeakReference<>(null);

  /** Gives the payload's length for a row's id. */
  interface Sizes extends Serializable {
    int of(long id);
  }

  @BeforeAll
  static void start() {
    spark = Sparks.start("local[5]");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static List<Long> idsOf(int partition, int count) {
    return LongStream.range(0, count).mapToObj(i -> partition * IDS_PER_PARTITION + i).toList();
  }

  /** Gives each rank's ids, having checked that every row has arrived once and whole. */
  private static List<List<Long>> shares(int ranks, Sizes sizes, int... counts) {
    JavaRDD<Row> rows =
        Sparks.numbers(spark, counts.length, counts.length)
            .flatMap(partition -> idsOf(partition, counts[partition]).iterator())
            .map(id -> RowFactory.create(id, new byte[sizes.of(id)]));
    List<List<Long>> shares =
        GangJob.on(spark.createDataFrame(rows, SCHEMA))
            .requested(GangRequest.DEFAULT.withRanks(ranks))
            .place(Placement.even(SCHEMA))
            .run(
                (comm, own) -> {
                  LongStream.Builder ids = LongStream.builder();
                  for (InternalRow row : own) {
                    assertThat(row.getBinary(1).length).isEqualTo(sizes.of(row.getLong(0)));
                    ids.add(row.getLong(0));
                  }
                  return comm.allGatherV(Tensor.of(ids.build().toArray())).stream()
                      .map(share -> LongStream.of(share.toLongArray()).boxed().toList())
                      .toList();
                });
    List<Long> all = new ArrayList<>();
    IntStream.range(0, counts.length).forEach(i -> all.addAll(idsOf(i, counts[i])));
    assertThat(shares).hasSize(ranks);
    assertThat(shares.stream().flatMap(List::stream).sorted().toList()).isEqualTo(all);
    return shares;
  }

  private static void assertEvenAndRepeatable(int ranks, Sizes sizes, int... counts) {
    List<List<Long>> shares = shares(ranks, sizes, counts);
    LongSummaryStatistics bytes =
        shares.stream()
            .mapToLong(ids -> ids.stream().mapToLong(sizes::of).sum())
            .summaryStatistics();
    assertThat((double) bytes.getMax()).as("%s", bytes).isLessThan(1.15 * bytes.getMin());
    assertThat(shares(ranks, sizes, counts)).isEqualTo(shares);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5})
  void onePartitionHasNearlyAllBytes(int ranks) {
    assertEvenAndRepeatable(ranks, id -> 2000, 125, 125, 9500, 125, 125);
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, 5})
  void somePartitionsAreEmpty(int ranks) {
    assertEvenAndRepeatable(ranks, id -> 2000, 0, 7000, 0, 0, 0, 3000, 0);
    assertEvenAndRepeatable(ranks, id -> 2000, 0, 10_000);
    assertThat(shares(ranks, id -> 1, 0, 0, 0)).allMatch(List::isEmpty);
  }

  /** The row of 3 MB is larger than any round. */
  @ParameterizedTest
  @ValueSource(ints = {2, 4, 5})
  void rowsHaveMixedSizes(int ranks) {
    Sizes sizes = id -> id == 700 ? 3 << 20 : id % 50 == 0 ? 100_000 : (int) (id % 7) * 100;
    assertEvenAndRepeatable(ranks, sizes, 12_000, 10, 0, 300, 1);
  }

  /** Each round would give the first rank three times its bytes, if that were not carried over. */
  @Test
  void oneRankHasOnlyLargeRows() {
    assertEvenAndRepeatable(2, id -> id < IDS_PER_PARTITION ? 800_000 : 1000, 15, 12_000);
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, 5})
  void balancedRowsStayWhereTheyAre(int ranks) {
    int[] counts = IntStream.range(0, ranks).map(rank -> 3000 + rank).toArray();
    assertThat(shares(ranks, id -> 1000, counts))
        .isEqualTo(IntStream.range(0, ranks).mapToObj(rank -> idsOf(rank, counts[rank])).toList());
  }

  @Test
  void aRankFreesEachPartitionBeforeItComputesTheNext() {
    JavaRDD<Boolean> previousWasFreed =
        Sparks.numbers(spark, 3, 3)
            .mapToPair(i -> new Tuple2<>(i, i))
            .partitionBy(new HashPartitioner(3))
            .mapPartitions(
                pairs -> {
                  System.gc();
                  List<Boolean> items = new ArrayList<>(List.of(lastPartition.get() == null));
                  lastPartition = new WeakReference<>(items);
                  return items.iterator();
                },
                true);
    assertThat(
            Collectives.on(previousWasFreed)
                .ranks(1)
                .mapPartitions((comm, items) -> items)
                .collect())
        .containsExactly(true, true, true);
  }
}
