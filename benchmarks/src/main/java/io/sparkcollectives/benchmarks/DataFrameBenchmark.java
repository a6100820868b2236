package io.sparkcollectives.benchmarks;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.util.Arrays;
import java.util.Locale;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.mllib.linalg.Matrix;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.mllib.linalg.distributed.BlockMatrix;
import org.apache.spark.mllib.linalg.distributed.IndexedRow;
import org.apache.spark.mllib.linalg.distributed.IndexedRowMatrix;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Times the DataFrame operators at sizes that are hard for Spark's own means. */
final class DataFrameBenchmark {
  private static final int ROWS = 50_000;
  private static final int WIDTH = 2048;
  private static final int BLOCK = 1024;

  private DataFrameBenchmark() {}

  /** Times groupedMatMul on two executors, beside BlockMatrix. All inputs are cached beforehand. */
  static void blocks(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 6144)) {
      RandomTables tables = new RandomTables(spark, ElementType.FLOAT64, 1, WIDTH);
      BlockMatrix left = blockMatrix(spark, ROWS, i -> RandomTables.vector(i, WIDTH));
      BlockMatrix right = blockMatrix(spark, WIDTH, i -> RandomTables.weightRow(0, i, WIDTH));
      Dataset<Row> rows = tables.rows(ROWS, 2).cache();
      Dataset<Row> weights = tables.weights(2).cache();
      double sum = tables.expectedSum(ROWS);
      var ours = RandomTables.checkedQuery(sum, () -> Mc2.groupedMatMul(weights).transform(rows));
      var theirs = RandomTables.checked(sum, () -> sumOfLastColumn(left.multiply(right)));
      Samples[] seconds = Timing.alternate(1, 3, ours, theirs);
      String work = "groupedMatMul, float64, 1 group of 2,048 x 2,048, 50,000 rows";
      report.add(work, seconds[0], "BlockMatrix.multiply", seconds[1]);
    }
  }

  private static BlockMatrix blockMatrix(
      SparkSession spark, int rows, Function<Integer, float[]> row) {
    JavaRDD<Integer> ids = spark.range(0, rows, 1, 2).toJavaRDD().map(Long::intValue);
    JavaRDD<IndexedRow> indexed =
        ids.map(i -> new IndexedRow(i, Vectors.dense(Tensor.of(row.call(i)).toDoubleArray())));
    return new IndexedRowMatrix(indexed.rdd(), rows, WIDTH).toBlockMatrix(BLOCK, BLOCK).cache();
  }

  private static double sumOfLastColumn(BlockMatrix product) {
    var last =
        product.blocks().toJavaRDD().filter(each -> each._1()._2().equals(WIDTH / BLOCK - 1));
    return last.mapToDouble(block -> sumOfLastColumn(block._2())).sum();
  }

  private static double sumOfLastColumn(Matrix block) {
    return IntStream.range(0, block.numRows()).mapToDouble(i -> block.apply(i, BLOCK - 1)).sum();
  }

  /** Times a float64 Gramian that is too large for a driver, on two executors. */
  static void gramian(Report report) throws Exception {
    int count = 4000;
    int width = 20_000;
    double sum = 0;
    for (int id = 0; id < count; id++) {
      double[] x = Tensor.of(RandomTables.vector(id, width)).toDoubleArray();
      sum += x[width - 1] * Arrays.stream(x).sum();
    }
    try (SparkSession spark = Clusters.start(2, 5120)) {
      Dataset<Row> rows = new RandomTables(spark, ElementType.FLOAT64, 1, width).rows(count, 2);
      Timing.check(rows.cache().count() == count, "The input");
      Supplier<Dataset<?>> query =
          () -> Mc2.gramian("x").transform(rows).withColumnRenamed("values", "y");
      report.row(
          "work | ours | spark.driver.maxResultSize",
          "gramian, float64, 4,000 x 20,000, one run",
          Report.time(RandomTables.checkedQuery(sum, query).run()),
          spark.conf().get("spark.driver.maxResultSize", "1g, the default"));
    }
  }

  /** Times groupedMatMul on six executors that can hold neither all weights nor all rows. */
  static void memory(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(6, 640)) {
      RandomTables small = new RandomTables(spark, ElementType.FLOAT32, 2, 2048);
      measureMemory(report, small, 10_000, 1);
      measureMemory(report, small, 100_000, 0);
      measureMemory(report, new RandomTables(spark, ElementType.FLOAT32, 24, 4096), 2400, 0);
    }
  }

  private static void measureMemory(Report report, RandomTables tables, int rows, int warmUps)
      throws Exception {
    Supplier<Dataset<?>> query =
        () -> Mc2.groupedMatMul(tables.weights(24)).ranks(6).transform(tables.rows(rows, 6));
    Timing.Contender job = RandomTables.checkedQuery(tables.expectedSum(rows), query);
    report.row(
        "6 executors with 640 MiB of heap: weights | rows | time | most that an executor has held",
        Report.size(4L * tables.groups() * tables.width() * tables.width()),
        String.format(Locale.ROOT, "%,d", rows),
        Report.time(Timing.alternate(warmUps, 1, job)[0].median()),
        Report.size(Clusters.peakMemory(tables.spark(), 6)));
  }
}
