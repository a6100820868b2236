package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Large rows and wide vectors, on executors with 512 MB of heap. */
class SizesTest {
  private static final int ROW_ELEMENTS = 500_000;
  private static SparkSession spark;
  private static List<Long> executors;

  @BeforeAll
  static void start() {
    spark = Sparks.start("local-cluster[2,1,512]", "spark.executor.memory=512m");
    Collectives.on(Sparks.numbers(spark, 2, 2)).ranks(2).run((comm, items) -> 0);
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @BeforeEach
  void noteTheExecutors() {
    executors = Sparks.executorPids();
  }

  @AfterEach
  void noExecutorHasDied() {
    assertThat(Sparks.executorPids()).isEqualTo(executors);
  }

  private static double[] largeRow(long id) {
    double[] values = new double[ROW_ELEMENTS];
    Arrays.fill(values, (double) id);
    return values;
  }

  private static <T> double sumTwice(Collectives<T> rows, MapFunction<T, double[]> values) {
    return rows.ranks(2)
        .run(
            (comm, items) -> {
              double sum = 0;
              for (int pass = 0; pass < 2; pass++) {
                for (T item : items) {
                  sum += values.call(item)[ROW_ELEMENTS - 1];
                }
              }
              return comm.sum(sum);
            });
  }

  /** 240 rows of 4 MB. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void largeRowsNeedLittleHeap(boolean shuffled) {
    JavaRDD<Integer> numbers = Sparks.numbers(spark, 240, 3);
    JavaRDD<double[]> items = (shuffled ? numbers.repartition(3) : numbers).map(i -> largeRow(i));
    assertThat(sumTwice(Collectives.on(items), item -> item)).isEqualTo(239 * 240);

    Dataset<Long> ids = spark.range(0, 240, 1, 3);
    Encoder<double[]> arrays = spark.implicits().newDoubleArrayEncoder();
    Dataset<double[]> rows =
        (shuffled ? ids.repartition(3) : ids)
            .map((MapFunction<Long, double[]>) SizesTest::largeRow, arrays);
    Dataset<double[]> passed =
        Collectives.on(rows).ranks(2).mapPartitions((comm, own) -> own, arrays);
    assertThat(passed.selectExpr("sum(value[0])").first().getDouble(0)).isEqualTo(239 * 120);
  }

  private static Dataset<Row> sparseRows(int width, int partitions) {
    return spark.createDataFrame(
        Sparks.numbers(spark, 6, partitions)
            .map(i -> RowFactory.create(Vectors.sparse(width, new int[] {i}, new double[] {1}))),
        new StructType().add("v", SQLDataTypes.VectorType()));
  }

  @ParameterizedTest
  @ValueSource(ints = {1 << 24, 12_000})
  void aGramianThatCannotFitIsRefused(int width) {
    assertThatThrownBy(() -> Mc2.gramian("v").ranks(2).transform(sparseRows(width, 3)).count())
        .hasMessageContainingAll(
            "length " + width,
            String.format(Locale.ROOT, "needs %,d bytes", 8L * width * width / 2),
            "spark.executor.memory");
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void soIsAReduction(int partitions) {
    Collectives.OnDataset<Row> widest =
        Collectives.on(sparseRows(Integer.MAX_VALUE, partitions)).ranks(2);
    assertThatThrownBy(() -> widest.reduce("v", ReduceOp.SUM))
        .hasMessageContaining("length 2147483647")
        .message()
        // Neither the driver nor a rank has room, and either error may come first.
        .containsPattern(
            "needs (34,359,738,352 .*spark.executor.memory|51,539,607,528 .*spark.driver.memory)")
        .doesNotContain("failed 4 times");
    assertThatThrownBy(() -> widest.allGather("v").count())
        .hasMessageContaining("a row holds up to");
    assertThatThrownBy(() -> widest.aggregate(80_000_000, (sum, row) -> {}, ReduceOp.SUM))
        .hasMessageContainingAll("640,000,000 bytes", "spark.executor.memory");
    assertThatThrownBy(() -> widest.aggregate(2_000_000_000, (sum, row) -> {}, ReduceOp.SUM))
        .hasMessageContaining("spark.driver.memory");
  }

  /** The estimates must hold near the limit too, where trying would end the executor. */
  @Test
  void everyWidthWorksOrIsRefused() {
    Map<String, ToDoubleFunction<Collectives.OnDataset<Row>>> calls =
        Map.of(
            "reduce", rows -> Arrays.stream(rows.reduce("v", ReduceOp.SUM).toDoubleArray()).sum(),
            "allReduce", rows -> 3 * firstValues(rows.allReduce("v", ReduceOp.SUM), "true"),
            "reduceScatter",
                rows -> 6 * firstValues(rows.reduceScatter("v", ReduceOp.SUM), "rank = 0"));
    calls.forEach(
        (name, call) -> {
          int width = 4_000_000;
          try {
            for (; ; width += width / 4) {
              assertThat(call.applyAsDouble(Collectives.on(sparseRows(width, 3)).ranks(2)))
                  .isEqualTo(6);
            }
          } catch (Exception refusal) {
            assertThat(refusal).as(name).hasMessageContaining("of heap in one task");
            assertThat(width).as(name).isGreaterThan(5_000_000);
          }
        });
  }

  private static double firstValues(Dataset<Row> result, String where) {
    return result.where(where).selectExpr("sum(value[0])").first().getDouble(0);
  }
}
