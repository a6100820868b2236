package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.ml.PCA;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.IntToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** PCA and the covariance, beside a covariance of exactly centred columns. */
class PcaTest extends OnLocalSpark {

  private static Training gaussian(
      int rows, int width, IntToDoubleFunction deviation, double mean) {
    Random random = new Random(7);
    return Training.unlabelled(
        Stream.generate(
                () ->
                    IntStream.range(0, width)
                        .mapToDouble(
                            j ->
                                (j % 2 == 0 ? mean : 0)
                                    + deviation.applyAsDouble(j) * random.nextGaussian())
                        .toArray())
            .limit(rows)
            .toArray(double[][]::new));
  }

  private static PCAModel fit(Training data, Training.Storage storage, int k) {
    return new PCA()
        .setInputCol("features")
        .setOutputCol("y")
        .setK(k)
        .fit(data.frame(spark, storage));
  }

  /** Descending eigenvalues by Jacobi rotations, which keep small ones exact beside huge ones. */
  private static double[] eigenvalues(double[][] a) {
    for (boolean turned = true; turned; ) {
      turned = false;
      for (int p = 0; p < a.length; p++) {
        for (int q = 0; q < p; q++) {
          if (Math.abs(a[p][q]) > 1e-13 * Math.sqrt(Math.abs(a[p][p] * a[q][q])) + 1e-14) {
            turned = true;
            double angle = Math.atan(2 * a[p][q] / (a[q][q] - a[p][p])) / 2;
            double cos = Math.cos(angle);
            double sin = Math.sin(angle);
            for (double[] row : a) {
              double left = row[p];
              row[p] = cos * left - sin * row[q];
              row[q] = sin * left + cos * row[q];
            }
            for (int j = 0; j < a.length; j++) {
              double upper = a[p][j];
              a[p][j] = cos * upper - sin * a[q][j];
              a[q][j] = sin * upper + cos * a[q][j];
            }
            a[p][q] = 0;
            a[q][p] = 0;
          }
        }
      }
    }
    return IntStream.range(0, a.length)
        .mapToDouble(i -> -a[i][i])
        .sorted()
        .map(value -> -value)
        .toArray();
  }

  /** Components that are orthonormal and have the top variances are the leading eigenvectors. */
  private static void assertComponents(Training data, PCAModel model) {
    double[][] covariance = data.covariance();
    double[] values = eigenvalues(data.covariance());
    double total = DoubleStream.of(values).sum();
    DenseMatrix pc = model.pc();
    for (int c = 0; c < pc.numCols(); c++) {
      Vector component =
          Vectors.dense(Arrays.copyOfRange(pc.values(), c * pc.numRows(), (c + 1) * pc.numRows()));
      Vector image =
          Vectors.dense(
              Stream.of(covariance)
                  .mapToDouble(row -> Vectors.dense(row).dot(component))
                  .toArray());
      assertThat(image.dot(component))
          .as("variance %d", c)
          .isCloseTo(values[c], within(1e-9 * values[c] + 1e-11));
      assertThat(model.explainedVariance().apply(c) * total)
          .isCloseTo(values[c], within(1e-9 * values[c] + 1e-11));
      double[] unit = new double[pc.numCols()];
      unit[c] = 1;
      assertThat(pc.transpose().multiply(component).values()).containsExactly(unit, within(1e-10));
    }
  }

  /** Width 61 is decomposed in full. At 260, the matrix is formed only if there are many rows. */
  @ParameterizedTest
  @CsvSource({
    "400, 61, 1e5, 0, DENSE",
    "400, 61, 1e9, 1e9, MIXED",
    "900, 260, 1e5, 1e9, DENSE",
    "900, 260, 1e9, 0, SPARSE",
    "150, 260, 1e5, 1e9, MIXED",
    "90, 260, 1e5, 1e9, MIXED",
    "90, 260, 1, 3, SPARSE",
    "4, 260, 1, 0, DENSE"
  })
  void aHugeColumnOrMeanHidesNoComponent(
      int rows, int width, double huge, double mean, Training.Storage storage) {
    Training data =
        gaussian(rows, width, j -> j == 37 ? huge : j == 11 ? 0 : 1 + (double) j / width, mean);
    assertComponents(data, fit(data, storage, 6));
  }

  /** Uncorrelated columns whose variances fall by a part in ten million each, from column 0 on. */
  private static Training nearlyWhite(int width) {
    double[][] x = new double[2 * width][width];
    IntStream.range(0, x.length).forEach(i -> x[i][i / 2] = (i % 2 - 0.5) * (1 - (i >> 1) * 5e-8));
    return Training.unlabelled(x);
  }

  @Test
  void nearlyEqualVariancesGiveTheTrueComponents() {
    DenseMatrix pc = fit(nearlyWhite(300), Training.Storage.SPARSE, 3).pc();
    assertThat(IntStream.range(0, 3).mapToDouble(c -> pc.apply(c, c)).toArray())
        .containsExactly(new double[] {1, 1, 1}, within(1e-9));
  }

  @Test
  void nearlyEqualVariancesFailWhereTheMatrixIsTooWideToDecompose() {
    Dataset<Row> data =
        spark.createDataFrame(
            Sparks.numbers(spark, 2 * 4097, 1)
                .map(
                    i ->
                        RowFactory.create(
                            Vectors.sparse(
                                4097,
                                new int[] {i / 2},
                                new double[] {(i % 2 - 0.5) * (1 - (i >> 1) * 5e-9)}),
                            0.0,
                            1.0)),
            Training.SCHEMA);
    assertThatThrownBy(() -> new PCA().setInputCol("features").setK(1).fit(data))
        .hasMessageContainingAll("has not converged", "Choose another k");
  }

  @Test
  void equalEigenvaluesOfBalancedCategories() {
    double[][] x = new double[500][250];
    IntStream.range(0, x.length).forEach(i -> x[i][i % 250] = 1);
    Training data = Training.unlabelled(x);
    assertComponents(data, fit(data, Training.Storage.SPARSE, 4));
  }

  @Test
  void itIsMllibsUpToSigns() {
    Dataset<Row> data = gaussian(200, 8, j -> j + 1, 2).frame(spark, Training.Storage.MIXED);
    PCA estimator = new PCA().setInputCol("features").setOutputCol("y").setK(8);
    PCAModel ours = estimator.fit(data);
    PCAModel theirs = Training.mllib(estimator).fit(data);
    assertThat(DoubleStream.of(ours.pc().values()).map(Math::abs).toArray())
        .containsExactly(
            DoubleStream.of(theirs.pc().values()).map(Math::abs).toArray(), within(1e-9));
    assertThat(ours.explainedVariance().values())
        .containsExactly(theirs.explainedVariance().values(), within(1e-12));
    assertThat(ours.transform(data).first().<Vector>getAs("y").size()).isEqualTo(8);
  }

  /** Three orthogonal patterns of rows, each on its own third of the columns. */
  @Test
  void twentyThousandColumns() {
    double[][] x = new double[64][20_000];
    for (int i = 0; i < x.length; i++) {
      for (int j = 0; j < 19_998; j++) {
        x[i][j] = 5 + (3 - j % 3) * ((i >> (j % 3)) % 2 - 0.5);
      }
    }
    PCAModel model = fit(Training.unlabelled(x), Training.Storage.DENSE, 3);
    assertThat(model.explainedVariance().values())
        .containsExactly(new double[] {9 / 14.0, 4 / 14.0, 1 / 14.0}, within(1e-10));
    assertThat(model.pc().apply(19_996, 1)).isCloseTo(1 / Math.sqrt(6666), within(1e-9));
  }

  @ParameterizedTest
  @EnumSource(Training.Storage.class)
  void theCovarianceSurvivesLargeMeans(Training.Storage storage) {
    Training data = gaussian(300, 7, j -> j, 1e10);
    double[][] expected = data.covariance();
    List<Row> rows =
        Mc2.covariance("features")
            .option("internal.batchElements", "100")
            .option("internal.tileRows", "4")
            .transform(data.frame(spark, storage))
            .collectAsList();
    assertThat(rows).hasSize(7);
    for (Row row : rows) {
      assertThat(Sparks.values(row, "values").stream().mapToDouble(value -> value).toArray())
          .containsExactly(expected[row.getInt(0)], within(1e-11));
    }
  }
}
