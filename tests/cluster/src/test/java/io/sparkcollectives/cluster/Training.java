package io.sparkcollectives.cluster;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** A training set for the estimators' tests, as arrays and as a DataFrame. */
record Training(double[][] x, double[] labels, double[] weights) {
  static final StructType SCHEMA =
      new StructType()
          .add("features", SQLDataTypes.VectorType())
          .add("label", DataTypes.DoubleType)
          .add("weight", DataTypes.DoubleType);

  enum Storage {
    DENSE,
    SPARSE,
    MIXED
  }

  static Training unlabelled(double[][] x) {
    return new Training(
        x, new double[x.length], DoubleStream.generate(() -> 1).limit(x.length).toArray());
  }

  /**
   * Columns of many scales, some constant, empty, repeated or mostly 0, and weights of which some
   * are 0. The labels follow a linear model with noise; 0 classes stands for regression. Constants
   * and weights are exact in binary, or MLlib would take its rounding for a variance.
   */
  static Training awkward(Random random, int classes, boolean repeats) {
    int width = 3 + random.nextInt(6);
    double[][] x = new double[120 + random.nextInt(100)][width];
    double[] margins = new double[x.length];
    for (int j = 0; j < width; j++) {
      int kind = j == 0 ? 5 : random.nextInt(8);
      double scale = Math.pow(10, random.nextDouble(-1, 1.5));
      double mean = scale * random.nextInt(3);
      double effect = random.nextGaussian();
      for (int i = 0; i < x.length; i++) {
        double value = kind == 3 && random.nextInt(4) > 0 ? 0 : random.nextGaussian();
        x[i][j] =
            kind == 0
                ? 2
                : kind == 1
                    ? 0
                    : kind == 2 && repeats ? x[i][0] : kind == 3 ? value : mean + scale * value;
        margins[i] += kind > 2 ? effect * value : 0;
      }
    }
    double[] labels =
        DoubleStream.of(margins)
            .map(margin -> margin + 1.5 * random.nextGaussian())
            .map(
                noisy ->
                    classes == 0
                        ? 3 * noisy + 5
                        : Math.max(0, Math.min(classes - 1, Math.floor(noisy + classes / 2.0))))
            .toArray();
    boolean weighted = random.nextBoolean();
    return new Training(
        x,
        labels,
        DoubleStream.generate(() -> weighted ? random.nextInt(5) * 0.5 : 1)
            .limit(x.length)
            .toArray());
  }

  int width() {
    return x[0].length;
  }

  /** The rows in 5 partitions, of which the first and the last are empty. */
  Dataset<Row> frame(SparkSession spark, Storage storage) {
    List<List<Row>> partitions =
        IntStream.range(0, 5).<List<Row>>mapToObj(unused -> new ArrayList<>()).toList();
    for (int i = 0; i < x.length; i++) {
      Vector dense = Vectors.dense(x[i]);
      boolean sparse = storage == Storage.SPARSE || (storage == Storage.MIXED && i % 2 == 0);
      partitions
          .get(1 + 3 * i / x.length)
          .add(RowFactory.create(sparse ? dense.toSparse() : dense, labels[i], weights[i]));
    }
    return spark.createDataFrame(
        new JavaSparkContext(spark.sparkContext())
            .parallelize(partitions, 5)
            .flatMap(List::iterator),
        SCHEMA);
  }

  /** The sample covariance in exact decimals, rounded once. */
  double[][] covariance() {
    BigDecimal count = BigDecimal.valueOf(x.length);
    double[][] centred = new double[width()][x.length];
    for (int j = 0; j < width(); j++) {
      int column = j;
      BigDecimal mean =
          Stream.of(x)
              .map(row -> new BigDecimal(row[column]))
              .reduce(BigDecimal.ZERO, BigDecimal::add)
              .divide(count, MathContext.DECIMAL128);
      Arrays.setAll(centred[j], i -> new BigDecimal(x[i][column]).subtract(mean).doubleValue());
    }
    double[][] matrix = new double[width()][width()];
    for (int a = 0; a < width(); a++) {
      for (int b = 0; b <= a; b++) {
        double sum = 0;
        for (int i = 0; i < x.length; i++) {
          sum += centred[a][i] * centred[b][i];
        }
        matrix[a][b] = sum / (x.length - 1);
        matrix[b][a] = matrix[a][b];
      }
    }
    return matrix;
  }

  /** MLlib's own estimator with the same params. */
  @SuppressWarnings("unchecked")
  static <M extends Model<M>> Estimator<M> mllib(Estimator<M> ours) {
    try {
      return ours.copyValues(
          (Estimator<M>) ours.getClass().getSuperclass().getConstructor().newInstance(),
          ParamMap.empty());
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(e.getMessage(), e);
    }
  }
}
