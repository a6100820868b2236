package io.sparkcollectives.benchmarks;

import io.sparkcollectives.examples.input.Generated;
import io.sparkcollectives.examples.input.Sample;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** Cached inputs of 10 partitions for the estimators, with the columns label and features. */
record TrainingRows(SparkSession spark) {
  private static final int PARTITIONS = 10;

  /** Gaussian features whose noisy linear score picks the class. With 0 classes it is the label. */
  Dataset<Row> linear(int rows, int width, int classes) {
    int sets = classes > 2 ? classes : 1;
    double[][] truth =
        IntStream.range(0, sets).mapToObj(c -> gaussians(-1 - c, width)).toArray(double[][]::new);
    return dense(
        rows,
        id -> {
          double[] x = gaussians(id, width);
          double[] scores = gaussians(id + rows, sets);
          int best = 0;
          for (int c = 0; c < sets; c++) {
            scores[c] += 2 * Vectors.dense(x).dot(Vectors.dense(truth[c])) / Math.sqrt(width);
            best = scores[c] > scores[best] ? c : best;
          }
          // Neighbouring columns go together, as pixels do, so that a fit takes its iterations.
          for (int j = 1; j < width; j++) {
            x[j] += 0.9 * x[j - 1];
          }
          return RowFactory.create(
              classes == 0 ? scores[0] : classes > 2 ? best : scores[0] > 0 ? 1.0 : 0.0,
              Vectors.dense(x));
        });
  }

  /** Four times as many overlapping blobs as k-means is asked to find. */
  Dataset<Row> blobs(int rows, int width, int k) {
    return dense(
        rows,
        id -> {
          double[] x = gaussians(id, width);
          double[] centre = gaussians(-1 - id % (4L * k), width);
          Arrays.setAll(x, j -> x[j] + centre[j] / 2);
          return RowFactory.create(0.0, Vectors.dense(x));
        });
  }

  Dataset<Row> sparse(int rows, int features) {
    return cached(Generated.wide(spark, rows, features, PARTITIONS).frame(spark));
  }

  /** The rows of {@link #sparse} as texts of about 40 words, in the column text. */
  Dataset<Row> texts(int rows, int vocabulary) {
    var texts =
        Generated.wide(spark, rows, vocabulary, PARTITIONS).rows().map(TrainingRows::asText);
    return cached(spark.createDataFrame(texts, StructType.fromDDL("label double, text string")));
  }

  private static Row asText(Sample row) {
    var words = IntStream.range(0, row.values().length).mapToObj(i -> "w" + row.index(i));
    return RowFactory.create(row.label(), words.collect(Collectors.joining(" ")));
  }

  private Dataset<Row> dense(int rows, org.apache.spark.api.java.function.Function<Long, Row> row) {
    return cached(
        spark.createDataFrame(
            spark.range(0, rows, 1, PARTITIONS).toJavaRDD().map(row),
            new StructType()
                .add("label", DataTypes.DoubleType)
                .add("features", SQLDataTypes.VectorType())));
  }

  private static Dataset<Row> cached(Dataset<Row> rows) {
    Timing.check(rows.cache().count() > 0, "The input");
    return rows;
  }

  private static double[] gaussians(long seed, int count) {
    SplittableRandom random = new SplittableRandom(seed).split();
    double[] values = new double[count];
    Arrays.setAll(values, j -> random.nextGaussian());
    return values;
  }
}
