package io.sparkcollectives.benchmarks;

import dev.ludovic.netlib.blas.BLAS;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.spi.Iterators;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.mllib.linalg.distributed.BlockMatrix;
import org.apache.spark.mllib.linalg.distributed.IndexedRow;
import org.apache.spark.mllib.linalg.distributed.IndexedRowMatrix;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;

/** groupedMatMul on two executors, beside what Spark ships. All inputs are cached beforehand. */
final class FrameBenchmark {
  private static final int ROWS = 50_000;
  private static final int WIDTH = 2048;
  private static final int BATCH = 256;
  private static final int BLOCK = 1024;

  private FrameBenchmark() {}

  static void besideBroadcast(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 6144)) {
      Tables floats = new Tables(spark, ElementType.FLOAT32, 8, WIDTH);
      Dataset<Row> rows = floats.rows(ROWS, 2).cache();
      float[][] weights = new float[8][WIDTH * WIDTH];
      for (int i = 0; i < 8 * WIDTH; i++) {
        System.arraycopy(
            Tables.weightRow(i / WIDTH, i % WIDTH, WIDTH),
            0,
            weights[i / WIDTH],
            i % WIDTH * WIDTH,
            WIDTH);
      }
      double[] seconds = compare(floats, rows, () -> broadcastAndBatch(rows, weights));
      report.add(
          "groupedMatMul, float32, 8 groups of 2,048 x 2,048, 50,000 rows",
          seconds[0],
          "broadcast weights, batched Breeze",
          seconds[1]);
    }
  }

  static void besideBlocks(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 6144)) {
      Tables doubles = new Tables(spark, ElementType.FLOAT64, 1, WIDTH);
      BlockMatrix left = blocks(spark, ROWS, i -> Tables.vector(i, WIDTH));
      BlockMatrix right = blocks(spark, WIDTH, i -> Tables.weightRow(0, i, WIDTH));
      double[] seconds =
          compare(
              doubles, doubles.rows(ROWS, 2).cache(), () -> sumOfLastColumn(left.multiply(right)));
      report.add(
          "groupedMatMul, float64, 1 group of 2,048 x 2,048, 50,000 rows",
          seconds[0],
          "BlockMatrix.multiply",
          seconds[1]);
    }
  }

  private static double[] compare(Tables tables, Dataset<Row> rows, Callable<Double> peer)
      throws Exception {
    Dataset<Row> weights = tables.weights(2).cache();
    double expected = tables.expectedSum(ROWS);
    return Timing.alternate(
        1,
        3,
        Tables.checked(
            expected, () -> Tables.sumOfLastColumn(Mc2.groupedMatMul(weights).transform(rows))),
        Tables.checked(expected, peer));
  }

  /** A row as a bean, whose encoder copies arrays without boxing them. */
  public static final class Item {
    private int group;
    private float[] x = {};
    private float[] y = {};

    public int getGroup() {
      return group;
    }

    public void setGroup(int group) {
      this.group = group;
    }

    public float[] getX() {
      return x;
    }

    public void setX(float[] x) {
      this.x = x;
    }

    public float[] getY() {
      return y;
    }

    public void setY(float[] y) {
      this.y = y;
    }
  }

  private static double broadcastAndBatch(Dataset<Row> rows, float[][] weights) {
    Broadcast<float[][]> shared =
        new JavaSparkContext(rows.sparkSession().sparkContext()).broadcast(weights);
    MapPartitionsFunction<Item, Item> multiply =
        items ->
            Iterators.flatMap(
                Iterators.from(() -> items.hasNext() ? multiplyBatch(items, shared.value()) : null),
                List::iterator);
    Encoder<Item> encoder = Encoders.bean(Item.class);
    double sum =
        Tables.sumOfLastColumn(
            rows.withColumn("y", functions.expr("cast(array() AS array<float>)"))
                .as(encoder)
                .mapPartitions(multiply, encoder));
    shared.destroy();
    return sum;
  }

  /** The call that Breeze's product of two matrices makes. */
  private static List<Item> multiplyBatch(Iterator<Item> items, float[][] weights) {
    List<Item> batch = new ArrayList<>();
    while (items.hasNext() && batch.size() < BATCH * weights.length) {
      batch.add(items.next());
    }
    batch.stream()
        .collect(Collectors.groupingBy(Item::getGroup))
        .forEach(
            (group, members) -> {
              float[] x = new float[members.size() * WIDTH];
              float[] y = new float[x.length];
              IntStream.range(0, members.size())
                  .forEach(i -> System.arraycopy(members.get(i).getX(), 0, x, i * WIDTH, WIDTH));
              BLAS.getInstance()
                  .sgemm(
                      "N",
                      "N",
                      WIDTH,
                      members.size(),
                      WIDTH,
                      1,
                      weights[group],
                      WIDTH,
                      x,
                      WIDTH,
                      0,
                      y,
                      WIDTH);
              IntStream.range(0, members.size())
                  .forEach(
                      i -> members.get(i).setY(Arrays.copyOfRange(y, i * WIDTH, (i + 1) * WIDTH)));
            });
    return batch;
  }

  private static BlockMatrix blocks(
      SparkSession spark,
      int rows,
      org.apache.spark.api.java.function.Function<Integer, float[]> row) {
    JavaRDD<IndexedRow> indexed =
        spark
            .range(0, rows, 1, 2)
            .toJavaRDD()
            .map(Long::intValue)
            .map(i -> new IndexedRow(i, Vectors.dense(Tensor.of(row.call(i)).toDoubleArray())));
    return new IndexedRowMatrix(indexed.rdd(), rows, WIDTH).toBlockMatrix(BLOCK, BLOCK).cache();
  }

  private static double sumOfLastColumn(BlockMatrix product) {
    return product
        .blocks()
        .toJavaRDD()
        .mapToDouble(
            block ->
                block._1()._2().equals(WIDTH / BLOCK - 1)
                    ? IntStream.range(0, block._2().numRows())
                        .mapToDouble(i -> block._2().apply(i, BLOCK - 1))
                        .sum()
                    : 0)
        .sum();
  }
}
