package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Where an operator keeps its weights, and what travels as a result. */
class LayoutsTest {
  private static final String SENT = "data sent to peers";
  private static final String PREPARED = "weights prepared";
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    // Tasks are retried, as on a cluster, and shuffled bytes are counted as they are.
    spark = Sparks.start("local[16,4]", "spark.shuffle.compress=false");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static Mc2.Grouped operator(String k, String n, Layout layout, int ranks) {
    Mc2.Grouped call = Mc2.groupedMatMul(Mc2Test.weights(spark, k, n)).layout(layout);
    return ranks > 0 ? call.ranks(ranks) : call;
  }

  @ParameterizedTest
  @CsvSource({
    "REPLICATED,0,7,FLOAT64",
    "REPLICATED,0,1,BFLOAT16",
    "BY_GROUP,2,7,FLOAT32",
    "BY_GROUP,7,1,FLOAT16",
    "SPLIT,3,7,FLOAT32",
    "SPLIT,5,2,FLOAT64"
  })
  void everyLayoutGivesTheProductsInOrder(
      Layout layout, int ranks, int partitions, ElementType type) {
    Dataset<Row> result =
        operator("2 + 3 * g", "5 - g", layout, ranks)
            .bias(Mc2Test.biases(spark, "5 - g"))
            .elementType(type)
            .option("internal.batchElements", "100")
            .transform(Mc2Test.rows(spark, partitions, "id * id % 7 % 3", "2 + 3 * g"));
    Mc2Test.assertProducts(result, true, g -> 5 - g);
    assertThat(Plans.text(result))
        .contains(
            "layout=" + layout, "engine=" + (type == ElementType.FLOAT64 ? "OpenBLAS" : "oneDNN"));
    assertThat(Plans.metric(result, "number of ranks")).containsExactly((long) ranks);
    assertThat(Plans.metric(result, "operator time with oneDNN or OpenBLAS").get(0)).isPositive();
  }

  @ParameterizedTest
  @EnumSource(Activation.class)
  void theActivationFollowsTheWholeSumAndTheBias(Activation activation) {
    for (Layout layout : List.of(Layout.REPLICATED, Layout.SPLIT)) {
      Mc2.Grouped call = operator("5", "7", layout, 0).bias(Mc2Test.biases(spark, "7"));
      Dataset<Row> plain = call.transform(Mc2Test.rows(spark, 3, "id % 3", "5"));
      Mc2Test.assertProducts(plain, true, g -> 7);
      String formula =
          switch (activation) {
            case NONE -> "v";
            case RELU -> "greatest(v, 0)";
            case SILU -> "v / (1 + exp(-v))";
            case GELU -> "v / 2 * (1 + tanh(sqrt(2 / pi()) * (v + 0.044715 * pow(v, 3))))";
            case FAST_GELU -> "v / (1 + exp(-1.702 * v))";
          };
      Dataset<Row> both = call.activation(activation).outputCol("z").transform(plain);
      assertThat(
              both.selectExpr(
                      "max(array_max(zip_with(y, z, (v, a) -> abs(a - (" + formula + ")))))")
                  .first()
                  .getDouble(0))
          .isLessThan(1e-3);
    }
  }

  /** Three groups of 64 x 64 doubles take 32 KiB each. */
  @ParameterizedTest
  @CsvSource({
    "0,1m,REPLICATED",
    "3,1m,BY_GROUP",
    "3,100k,BY_GROUP",
    "6,100k,BY_GROUP",
    "2,70k,SPLIT",
    "0,80k,SPLIT"
  })
  void autoTakesTheFirstLayoutThatFits(int ranks, String memory, Layout expected) {
    Dataset<Row> result =
        operator("64", "64", Layout.AUTO, ranks)
            .option("weightMemory", memory)
            .transform(Mc2Test.rows(spark, 3, "id % 3", "64"));
    Mc2Test.assertProducts(result, false, g -> 64);
    assertThat(Plans.text(result)).contains("layout=" + expected);
  }

  @Test
  void replicatedWeightsArePreparedOnceAndNothingIsShuffled() throws Exception {
    Dataset<Row> rows = Mc2Test.rows(spark, 12, "id % 3", "9");
    Dataset<Row> first = operator("9", "4", Layout.AUTO, 0).transform(rows);
    assertThat(Tasks.of(spark, () -> Mc2Test.assertProducts(first, false, g -> 4)).shuffledBytes())
        .isZero();
    assertThat(Plans.metric(first, PREPARED)).containsExactly(3L * 9 * 4 * Double.BYTES);

    Dataset<Row> again = operator("9", "4", Layout.AUTO, 0).transform(rows);
    Mc2Test.assertProducts(again, false, g -> 4);
    assertThat(Plans.metric(again, PREPARED)).containsExactly(0L);
  }

  @Test
  void otherWeightsOfTheSameShapeAreNotTakenForTheLast() {
    Dataset<Row> one = spark.range(1).selectExpr("array(1d, 10d) AS x");
    for (String values : List.of("id + 1", "2 - id")) {
      Dataset<Row> weights =
          spark.range(2).selectExpr("id AS row", "array(double(" + values + ")) AS values");
      assertThat(Mc2.groupedMatMul(weights).transform(one).first().getList(1))
          .containsExactly(values.equals("id + 1") ? 21.0 : 12.0);
    }
  }

  @Test
  void replicatedWeightsBeyondTheBudgetStayOnTheHeap() {
    Dataset<Row> result =
        operator("33", "70", Layout.REPLICATED, 0)
            .elementType(ElementType.FLOAT32)
            .option("weightMemory", "1k")
            .transform(Mc2Test.rows(spark, 3, "id % 3", "33"));
    Mc2Test.assertProducts(result, false, g -> 70);
  }

  @Test
  void contradictionsAreRefusedAtOnce() {
    Dataset<Row> rows = Mc2Test.rows(spark, 3, "id % 3", "5");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> operator("5", "7", Layout.REPLICATED, 2).transform(rows))
        .withMessageContaining("runs no gang, but ranks is 2");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> operator("5", "7", Layout.AUTO, 0).transform(rows.drop("group")))
        .withMessageContaining("the weights have 3 groups");
  }

  @Test
  void aBadRowIsNotRetried() throws Exception {
    // An attempt that took no time could be repeated before the driver's listener has its turn.
    String slowFive = "5 + 0 * length(reflect('java.lang.Thread', 'sleep', 1000L))";
    Dataset<Row> result =
        operator("5", "7", Layout.REPLICATED, 0)
            .transform(Mc2Test.rows(spark, 1, "if(id = 9, " + slowFive + ", 0)", "5"));
    Tasks tasks =
        Tasks.of(
            spark,
            () ->
                assertThatThrownBy(result::collectAsList)
                    .hasMessageContaining("holds 5, a group with no weights")
                    .message()
                    .doesNotContain("failed 4 times"));
    // The scheduler may start one more before it hears from us.
    assertThat(tasks.all()).allMatch(end -> end.taskInfo().attemptNumber() < 2);
  }

  @Test
  void aRankSendsLessAsTheGangGrows() {
    Dataset<Row> weights =
        spark
            .range(64 * 128)
            .selectExpr(
                "id % 64 AS group",
                "id div 64 AS row", "array_repeat(float(id % 64), 128) AS values");
    Dataset<Row> rows =
        spark.range(0, 8192, 1, 48).selectExpr("id % 64 AS group", "array_repeat(1f, 128) AS x");
    long[] sent = new long[2];
    for (int i = 0; i < 2; i++) {
      int ranks = 4 << (2 * i);
      Dataset<Row> right =
          Mc2.groupedMatMul(weights)
              .ranks(ranks)
              .transform(rows)
              .selectExpr("count_if(y[127] = 128 * group)");
      assertThat(right.collectAsList()).containsExactly(RowFactory.create(8192L));
      sent[i] = Plans.metric(right, SENT).get(0) / ranks;
    }
    assertThat(sent[1]).isPositive().isLessThan(sent[0] / 2);
  }

  @Test
  void onePartitionIsReadAndWrittenByAllRanks() {
    Dataset<Row> result =
        operator("5", "7", Layout.AUTO, 4).transform(Mc2Test.rows(spark, 1, "id % 3", "5"));
    Mc2Test.assertProducts(result, false, g -> 7);
    assertThat(result.javaRDD().glom().map(List::size).collect()).containsExactly(15, 15, 15, 15);
  }

  /** Row i has the one entry i + 1, at 7 i. */
  private static Dataset<Row> sparseRows(int count, int width, int partitions) {
    return spark.createDataFrame(
        Sparks.numbers(spark, count, partitions)
            .map(
                i ->
                    RowFactory.create(
                        i, Vectors.sparse(width, new int[] {7 * i}, new double[] {i + 1}))),
        new StructType().add("id", "int").add("x", SQLDataTypes.VectorType()));
  }

  /** A product with the rows' zeros would be NaN. */
  @ParameterizedTest
  @CsvSource({"REPLICATED,0", "BY_GROUP,2", "SPLIT,3"})
  void aSparseRowMeetsOnlyTheWeightsOfItsEntries(Layout layout, int ranks) {
    Dataset<Row> weights =
        spark
            .range(1 << 14)
            .selectExpr("id AS row", "array(if(id % 7 = 0, id, double('NaN')), 2) AS values");
    Mc2.Grouped call =
        Mc2.groupedMatMul(weights)
            .layout(layout)
            .bias(spark.range(1).selectExpr("array(1d, 0d) AS values"));
    List<Row> rows =
        (ranks > 0 ? call.ranks(ranks) : call)
            .transform(sparseRows(2000, 1 << 14, 5))
            .collectAsList();
    assertThat(rows)
        .map(row -> Sparks.values(row, "y"))
        .isEqualTo(
            IntStream.range(0, 2000)
                .mapToObj(i -> List.of(7.0 * i * (i + 1) + 1, 2.0 * (i + 1)))
                .toList());
  }

  @Test
  void sparsePartialSumsStaySparse() throws Exception {
    double[] expected = new double[1 << 20];
    IntStream.range(0, 2000).forEach(i -> expected[7 * i] = i + 1);
    Tasks tasks =
        Tasks.of(
            spark,
            () ->
                assertThat(
                        Collectives.on(sparseRows(2000, 1 << 20, 200))
                            .ranks(2)
                            .reduce("x", ReduceOp.SUM)
                            .toDoubleArray())
                    .isEqualTo(expected));
    assertThat(tasks.shuffledBytes()).as("the result, and little else").isLessThan(9 << 20);
  }

  @ParameterizedTest
  @ValueSource(ints = {40, 400})
  void aReductionShufflesOneVectorForEachRank(int partitions) throws Exception {
    int length = 200_000;
    Tasks tasks =
        Tasks.of(
            spark,
            () ->
                assertThat(
                        Collectives.on(Sparks.numbers(spark, length, partitions))
                            .ranks(4)
                            .aggregate(length, (sum, i) -> sum[i]++, ReduceOp.SUM))
                    .containsOnly(1));
    assertThat(tasks.shuffledBytes())
        .as("4 partial sums and the result")
        .isLessThan(6L * length * Double.BYTES);
  }

  @Test
  void replicatedWeightsScoreAStream(@TempDir Path folder) throws Exception {
    Dataset<Row> rows = Mc2Test.rows(spark, 3, "id % 3", "5");
    rows.write().parquet(folder + "/in");
    // The writer's own option(...) has another signature in Spark 4.
    spark.conf().set("spark.sql.streaming.checkpointLocation", folder + "/state");
    StreamingQuery query =
        operator("5", "7", Layout.AUTO, 0)
            .transform(
                spark
                    .readStream()
                    .schema(rows.schema())
                    .option("maxFilesPerTrigger", 1)
                    .parquet(folder + "/in"))
            .writeStream()
            .start(folder + "/out");
    query.processAllAvailable();
    query.stop();
    assertThat(query.recentProgress()).hasSizeGreaterThanOrEqualTo(3);
    Mc2Test.assertProducts(spark.read().parquet(folder + "/out").orderBy("id"), false, g -> 7);
  }
}
