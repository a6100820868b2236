package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.AllToAllAllGatherBatchMatMul.Output;
import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.mc2.distributed.MirrorShards;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.mllib.linalg.distributed.RowMatrix;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The Gramian and the operators on RDDs, on two executors. */
class ShardsTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = Sparks.start(Sparks.TWO_EXECUTORS, "spark.driver.maxResultSize=2m");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static JavaRDD<Tensor> shards(
      org.apache.spark.api.java.function.Function<Integer, Tensor> shard) {
    return Sparks.numbers(spark, 2, 2).map(shard);
  }

  private static Tensor floats(float[] values, int... shape) {
    return Tensor.of(values, shape);
  }

  @Test
  void thePlainThree() {
    JavaRDD<Tensor> x = shards(r -> floats(new float[] {1 + r, 3 + r, 5 + r}, 3, 1));
    JavaRDD<Tensor> w = shards(r -> floats(new float[] {r == 0 ? 1 : 10}, 1, 1));
    JavaRDD<Tensor> b = shards(r -> floats(new float[] {100}));
    Tensor sum = floats(new float[] {221, 243, 265}, 3, 1);
    assertThat(Mc2.matMulAllReduce(w).bias(b).transform(x).collect()).containsExactly(sum, sum);
    assertThat(Mc2.matMulReduceScatter(w).bias(b).transform(x).collect())
        .containsExactly(sum.slice(0, 2), sum.slice(2, 3));
    assertThat(Mc2.allGatherMatMul(w).transform(x).collect())
        .containsExactly(
            floats(new float[] {1, 3, 5, 2, 4, 6}, 6, 1),
            floats(new float[] {10, 30, 50, 20, 40, 60}, 6, 1));
  }

  @Test
  void theMirrorWithItsOptionalOutputs() {
    JavaRDD<Tensor> x = shards(r -> floats(new float[] {1 + r, -3 - r}, 1, 2, 1));
    MirrorShards mirror =
        Mc2.allToAllAllGatherBatchMatMul(shards(r -> floats(new float[] {1, 10 * r}, 1, 2, 1)))
            .mesh(1, 2)
            .activation(Activation.RELU);
    assertThat(mirror.transform(x).collect())
        .containsExactly(floats(new float[] {1, 0}, 1, 2, 1), floats(new float[] {21, 0}, 1, 2, 1));
    assertThat(
            mirror.transform(x, List.of(Output.GATHERED, Output.PRE_ACTIVATION)).collect().get(1))
        .containsExactly(
            floats(new float[] {1, 2, -3, -4}, 1, 2, 2), floats(new float[] {21, -43}, 1, 2, 1));
  }

  @Test
  void theRoutedPairInARow() {
    JavaRDD<int[]> counts =
        Sparks.numbers(spark, 2, 2).map(r -> r == 0 ? new int[] {1, 2} : new int[] {0, 1});
    JavaRDD<Tensor> x =
        shards(r -> r == 0 ? floats(new float[] {1, 2, 3}, 3, 1) : floats(new float[] {4}, 1, 1));
    JavaRDD<Tensor> w = shards(r -> floats(new float[] {r == 0 ? -1 : 10}, 1, 1, 1));
    JavaRDD<Tensor> there = Mc2.allToAllVGroupedMatMul(w).transform(x, counts);
    assertThat(there.collect())
        .containsExactly(floats(new float[] {-1}, 1, 1), floats(new float[] {20, 30, 40}, 3, 1));
    assertThat(Mc2.groupedMatMulAllToAllV(w).transform(there, counts).collect())
        .containsExactly(floats(new float[] {1, 200, 300}, 3, 1), floats(new float[] {400}, 1, 1));
    assertThatThrownBy(
            () ->
                Mc2.allToAllVGroupedMatMul(w)
                    .transform(x, counts.filter(each -> each[0] == 1))
                    .collect())
        .hasMessageContaining("counts has 0 items");
  }

  private static Dataset<Row> vectors(int rows, int partitions, String width) {
    return spark
        .range(0, rows, 1, partitions)
        .selectExpr("transform(sequence(1, " + width + "), i -> hash(id, i) / 1e9) AS x");
  }

  @Test
  void theGramianIsMllibsAndExactlySymmetric() {
    Dataset<Row> data = vectors(300, 5, "23");
    double[] expected =
        new RowMatrix(data.toJavaRDD().map(row -> Vectors.dense(doubles(row, "x"))).rdd())
            .computeGramianMatrix()
            .toArray();
    List<Row> rows =
        Mc2.gramian("X")
            .ranks(3)
            .option("internal.tileRows", "9")
            .option("internal.batchElements", "2000")
            .transform(data)
            .collectAsList();
    assertThat(rows)
        .map(row -> row.getInt(0))
        .containsExactlyElementsOf(IntStream.range(0, 23).boxed().toList());
    double[] found =
        rows.stream()
            .flatMap(row -> Sparks.values(row, "values").stream())
            .mapToDouble(v -> v)
            .toArray();
    assertThat(found).containsExactly(expected, within(1e-10));
    assertThat(found)
        .containsExactly(
            IntStream.range(0, found.length)
                .mapToDouble(i -> found[i % 23 * 23 + i / 23])
                .toArray());
  }

  /** The first partitions are empty. Of the others some are too short to be multiplied alone. */
  @ParameterizedTest
  @CsvSource({"2, false", "3, true", "4, false", "4, true"})
  void theBitsDoNotDependOnWhereTheInputIsCached(int ranks, boolean centred) {
    Dataset<Row> data =
        spark
            .range(0, 2300, 1, 23)
            .where(
                "id >= 400 AND id % 100 < element_at(array(3, 100, 0, 9, 5, 7, 2), int(id / 100) % 7 + 1)")
            .selectExpr("transform(sequence(1, 12), i -> hash(id, i) / 1e9d) AS x");
    RowMatrix reference =
        new RowMatrix(data.toJavaRDD().map(row -> Vectors.dense(doubles(row, "x"))).rdd());
    double[] expected =
        (centred ? reference.computeCovariance() : reference.computeGramianMatrix()).toArray();
    List<double[]> found = new ArrayList<>();
    for (int turn = 0; turn < 4; turn++) {
      Dataset<Row> cached = data.select("x").cache();
      cached.count();
      found.add(
          (centred ? Mc2.covariance("x") : Mc2.gramian("x"))
                  .ranks(ranks)
                  .option("internal.batchElements", "800")
                  .transform(cached)
                  .collectAsList()
                  .stream()
                  .flatMapToDouble(row -> DoubleStream.of(doubles(row, "values")))
                  .toArray());
      cached.unpersist(true);
    }
    assertThat(found.get(0)).containsExactly(expected, within(1e-10));
    assertThat(found).allSatisfy(each -> assertThat(each).containsExactly(found.get(0)));
  }

  private static double[] doubles(Row row, String column) {
    return Sparks.values(row, column).stream().mapToDouble(v -> v).toArray();
  }

  @Test
  void theGramianMayBeLargerThanTheDriverTakes() {
    Dataset<Row> data = spark.range(0, 3, 1, 2).selectExpr("array_repeat(id, 1500) AS x");
    assertThat(
            Mc2.gramian("x")
                .transform(data)
                .selectExpr("count(*)", "min(array_min(values))", "max(array_max(values))")
                .first())
        .isEqualTo(RowFactory.create(1500L, 5.0, 5.0));
  }

  @Test
  void theGramianOfNothingAndOfRaggedRows() {
    assertThat(Mc2.gramian("x").transform(vectors(0, 2, "3")).count()).isZero();
    assertThatThrownBy(() -> Mc2.gramian("x").transform(vectors(2, 2, "3 + id")).count())
        .hasMessageContaining("holds a vector of length 3; expected 4");
  }
}
