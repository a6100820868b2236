package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.StreamSupport;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/** Which rank gets which row, also when the input is computed again in another order. */
class DealingTest {
  private static final int ROWS = 20_000;
  private static final List<Long> IDS = LongStream.range(0, ROWS).boxed().toList();
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = Sparks.start("local[4]");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static Dataset<Row> shuffled(String... columns) {
    return Disturbances.reordered(spark.range(0, ROWS, 1, 3).repartition(5).selectExpr(columns));
  }

  private static <T> JavaRDD<T> passedOn(Collectives<T> input) {
    return input.ranks(2).mapPartitions((comm, items) -> items);
  }

  /** Reads one rank's output, loses all shuffles, and reads the other's. */
  private static <T> List<T> acrossALoss(JavaRDD<T> result) throws IOException {
    List<T> all = new ArrayList<>(result.collectPartitions(new int[] {0})[0]);
    Disturbances.deleteShuffleFiles();
    all.addAll(result.collectPartitions(new int[] {1})[0]);
    return all;
  }

  private static void assertEachOnce(List<Long> ids) {
    assertThat(ids.stream().distinct().count()).as("distinct rows").isEqualTo(ROWS);
    assertThat(ids.stream().sorted().toList().equals(IDS)).as("each row once").isTrue();
  }

  /** The second column's last bits differ on every run, like a sum of floats after a shuffle. */
  @ParameterizedTest
  @ValueSource(strings = {"id % 3", "1 + java_method('java.lang.Math', 'random') * 1e-15d"})
  void eachRowOfADatasetCountsOnceAcrossALoss(String other) throws IOException {
    Dataset<Row> rows = shuffled("id", other + " AS other");
    assertEachOnce(acrossALoss(passedOn(Collectives.on(rows)).map(row -> row.getLong(0))));
    assertEachOnce(
        acrossALoss(passedOn(Collectives.on(rows.javaRDD())).map(row -> row.getLong(0))));
  }

  @Test
  void soDoesEachRowThatHasNoKey() throws IOException {
    Dataset<Row> rows = shuffled("id % 2 AS label", "array(double(id)) AS x");
    assertEachOnce(
        acrossALoss(
            passedOn(Collectives.on(rows)).map(row -> row.<Double>getList(1).get(0).longValue())));
  }

  @Test
  void soDoArraysAndGroups() throws IOException {
    JavaRDD<Long> ids = shuffled("id").javaRDD().map(row -> row.getLong(0));
    assertEachOnce(
        acrossALoss(passedOn(Collectives.on(ids.map(id -> new long[] {id}))).map(id -> id[0])));
    JavaPairRDD<Long, Iterable<Long>> groups = ids.keyBy(id -> id / 4).groupByKey(3);
    assertEachOnce(
        acrossALoss(
            passedOn(
                    Collectives.on(
                        groups.mapToPair(
                            group -> new Tuple2<>(group._1(), inAnyOrder(group._2())))))
                .flatMap(group -> group._2().iterator())));
  }

  private static Set<Long> inAnyOrder(Iterable<Long> group) {
    Set<Long> values = new LinkedHashSet<>();
    Disturbances.reordered(group.iterator()).forEachRemaining(values::add);
    return values;
  }

  @Test
  void soDoEqualRows() throws IOException {
    List<Long> rows =
        acrossALoss(passedOn(Collectives.on(shuffled("id % 3"))).map(row -> row.getLong(0)));
    assertThat(rows.stream().collect(Collectors.groupingBy(id -> id, Collectors.counting())))
        .isEqualTo(Map.of(0L, 6667L, 1L, 6667L, 2L, 6666L));
  }

  @Test
  void anInputThatBreaksItsPromiseEndsTheJob() {
    JavaRDD<Integer> claimsAnOrder =
        Sparks.numbers(spark, ROWS, 3).mapPartitions(Disturbances::reordered);
    assertThatThrownBy(() -> acrossALoss(passedOn(Collectives.on(claimsAnOrder))))
        .hasMessageContainingAll("when it was computed again", "checkpoint the input");
    Dataset<Row> changes = shuffled("java_method('java.lang.Math', 'random') + 0.0d AS x");
    assertThatThrownBy(() -> acrossALoss(passedOn(Collectives.on(changes))))
        .hasMessageContainingAll("when it was computed again", "checkpoint the input");
  }

  @Test
  void rowsInAFixedOrderMayChangeValuesThatTheResultLacks() throws IOException {
    JavaRDD<double[]> stamped =
        Sparks.numbers(spark, ROWS, 3).map(i -> new double[] {i, Math.random()});
    assertEachOnce(
        acrossALoss(
            Collectives.on(stamped)
                .ranks(2)
                .mapPartitions((comm, rows) -> Tasks.map(rows, row -> (long) row[0]))));
  }

  private static <T> long[] counts(Collectives<T> input, int ranks) {
    return input
        .ranks(ranks)
        .run(
            (comm, items) -> {
              long count = StreamSupport.stream(items.spliterator(), false).count();
              return comm.allGather(Tensor.of(new long[] {count})).toLongArray();
            });
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "id",
        "7",
        "array(1.5d)",
        "id % 2",
        "id div 4",
        "if(id % 10 = 0, id, 0)",
        "double(id)"
      })
  void everyRankGetsAnEqualShare(String value) {
    Dataset<Row> values = spark.range(0, ROWS, 1, 3).selectExpr("id", value + " AS v");
    for (Dataset<Row> rows :
        List.of(
            values.orderBy("id"),
            withoutItsPlan(values.repartition(7, functions.expr("if(id < 19000, 0, id)"))),
            values.repartition(1))) {
      assertThat(LongStream.of(counts(Collectives.on(rows.select("v")), 4)))
          .allSatisfy(count -> assertThat(count).isBetween(4975L, 5025L));
      assertThat(LongStream.of(counts(Collectives.on(rows.select("v").javaRDD()), 4)))
          .allSatisfy(count -> assertThat(count).isBetween(4975L, 5025L));
    }
  }

  /** Keeps the rows' partitions, but drops the plan that shows that they are by a key. */
  private static Dataset<Row> withoutItsPlan(Dataset<Row> rows) {
    return spark.createDataFrame(rows.javaRDD(), rows.schema());
  }

  /** Each rank's (key, id) in the order in which it has them. */
  private static List<List<List<Long>>> keyed(Collectives<Row> input) {
    List<List<List<Long>>> lazy =
        input
            .mapPartitions((comm, rows) -> Tasks.map(rows, DealingTest::keyAndId))
            .glom()
            .collect();
    List<List<List<Long>>> eager =
        input.run(
            (comm, rows) ->
                comm.gatherObjects(
                    StreamSupport.stream(rows.spliterator(), false)
                        .map(DealingTest::keyAndId)
                        .toList(),
                    0));
    assertThat(eager).isEqualTo(lazy);
    assertEachOnce(lazy.stream().flatMap(List::stream).map(row -> row.get(1)).toList());
    return lazy;
  }

  private static List<Long> keyAndId(Row row) {
    return List.of(row.getLong(0) % 97, row.getLong(0));
  }

  /** Every key is one run of rows on one rank, in the order of the ids. */
  private static void assertTogether(List<List<List<Long>>> ranks) {
    List<Long> runs = new ArrayList<>();
    for (List<List<Long>> rows : ranks) {
      for (int i = 0; i < rows.size(); i++) {
        if (i == 0 || !rows.get(i).get(0).equals(rows.get(i - 1).get(0))) {
          runs.add(rows.get(i).get(0));
        } else {
          assertThat(rows.get(i).get(1)).isEqualTo(rows.get(i - 1).get(1) + 97);
        }
      }
    }
    assertThat(runs).hasSize(97).doesNotHaveDuplicates();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2, 4})
  void byBringsAKeysRowsTogether(int ranks) {
    Dataset<Row> rows =
        spark
            .range(0, ROWS, 1, 5)
            .selectExpr("id", "nullif(id % 97 div 10, 3) AS tens", "string(id % 97 % 10) AS ones");
    Collectives.OnDataset<Row> input = Collectives.on(rows).by("tens", "ONES");
    List<List<List<Long>>> found = keyed(ranks > 0 ? input.ranks(ranks) : input);
    assertTogether(found);
    assertThat(found).hasSize(ranks > 0 ? ranks : 3).noneMatch(List::isEmpty);
  }

  @ParameterizedTest
  @CsvSource({"8, 2", "8, 3", "2, 4", "3, 3"})
  void partitionsByAKeyStayWhole(int partitions, int ranks) {
    Dataset<Row> rows =
        spark
            .range(0, ROWS, 1, 5)
            .selectExpr("id", "id % 97 AS key")
            .repartition(partitions, functions.col("key"))
            .sortWithinPartitions("key", "id")
            .drop("key");
    assertTogether(keyed(Collectives.on(rows).ranks(ranks)));
    JavaPairRDD<Long, Row> pairs =
        rows.javaRDD()
            .keyBy(row -> row.getLong(0) % 97)
            .partitionBy(new HashPartitioner(partitions));
    assertThat(
            Collectives.on(pairs)
                .ranks(ranks)
                .mapPartitions(
                    (comm, own) -> Tasks.map(own, pair -> List.of(pair._1(), (long) comm.rank())))
                .distinct()
                .count())
        .isEqualTo(97);
  }

  @Test
  void byIsRefusedWhereItMeansNothing() {
    Collectives.OnDataset<Row> input =
        Collectives.on(spark.range(3).selectExpr("id", "array(id) AS v"));
    assertThatThrownBy(() -> input.by("di")).hasMessageContaining("by is 'di'");
    assertThatThrownBy(input::by).hasMessageContaining("by has no column");
    assertThatThrownBy(() -> input.by("id").reduce("v", ReduceOp.SUM))
        .hasMessageContaining("by is for run and mapPartitions");
  }

  @Test
  void aFewRowsAreSpreadToo() {
    assertThat(counts(Collectives.on(spark.range(4).repartition(1)), 4)).containsOnly(1);
  }

  /** The expected deal is the released one: item j of partition p goes to rank (p + j) % ranks. */
  @Test
  void aFixedOrderIsDealtByPosition() {
    List<List<Integer>> partitions = Sparks.numbers(spark, 3000, 5).glom().collect();
    List<List<Integer>> expected = List.of(new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
    for (int p = 0; p < partitions.size(); p++) {
      for (int j = 0; j < partitions.get(p).size(); j++) {
        expected.get((p + j) % 3).add(partitions.get(p).get(j));
      }
    }
    JavaRDD<Integer> numbers = Sparks.numbers(spark, 3000, 5);
    Dataset<Integer> table = spark.createDataset(numbers.rdd(), Encoders.INT());
    for (Collectives<Integer> input : List.of(Collectives.on(numbers), Collectives.on(table))) {
      assertThat(input.ranks(3).mapPartitions((comm, items) -> items).glom().collect())
          .isEqualTo(expected);
    }
  }

  @Test
  void aGangsResultHasAFixedOrder() {
    JavaRDD<Integer> first = passedOn(Collectives.on(Sparks.numbers(spark, 6, 2)));
    assertThat(
            Collectives.on(first).ranks(3).mapPartitions((comm, items) -> items).glom().collect())
        .containsExactly(List.of(0, 5), List.of(1, 3), List.of(2, 4));
  }

  @Test
  void nullsAreItemsToo() {
    JavaRDD<Integer> some = Sparks.numbers(spark, 9, 3).map(i -> i % 3 == 0 ? null : i);
    assertThat(passedOn(Collectives.on(some)).collect())
        .containsExactlyInAnyOrder(null, null, null, 1, 2, 4, 5, 7, 8);
    assertThat(LongStream.of(counts(Collectives.on(some.repartition(5)), 2)).sum()).isEqualTo(9);
  }
}
