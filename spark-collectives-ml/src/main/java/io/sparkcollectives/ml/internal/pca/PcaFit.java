package io.sparkcollectives.ml.internal.pca;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.ml.internal.fit.GangEstimator.FitPlan;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.math.Lapack;
import io.sparkcollectives.ml.internal.math.VectorMath;
import io.sparkcollectives.ml.internal.mllib.MllibPca;
import io.sparkcollectives.ml.internal.rows.CovarianceProducts;
import io.sparkcollectives.ml.internal.rows.RowRules;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import java.util.Arrays;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.IntStream;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;

/** Plans a fit of PCA, and chooses between a full decomposition and {@link SubspaceTrainer}. */
public final class PcaFit {
  /** Up to this width a full decomposition is faster than iterating. */
  private static final int ALWAYS_DECOMPOSED_WIDTH = 200;

  /** The widest covariance that may be formed as a matrix. */
  static final int MAX_MATRIX_WIDTH = 4096;

  /** A component has a value for every input column, used or not. */
  private record AllColumns() implements RowRules {
    @Override
    public boolean keepsUnusedColumns() {
      return true;
    }
  }

  private PcaFit() {}

  public static FitPlan<?, PCAModel> plan(PCA estimator, Dataset<?> data) {
    int k = estimator.getK();
    VectorColumn features = TrainingColumns.features(data, estimator.getInputCol());
    return new FitPlan<Lapack.Eigenpairs, PCAModel>(
        new TrainingColumns(features, "", "", new AllColumns()),
        rows -> trainer(rows, k),
        (result, vectors) -> MllibPca.model(estimator, result.vectors(), result.values()));
  }

  private static Trainer<?, Lapack.Eigenpairs> trainer(Rows rows, int k) {
    int width = rows.width();
    require(
        k <= width,
        "k is %d, but column '%s' has vectors of length %d; expected at most that.",
        k,
        rows.columns().features().name(),
        width);
    require(rows.count() > 1, "The dataset has 1 row; a covariance needs at least 2.");
    return width <= ALWAYS_DECOMPOSED_WIDTH || (width <= MAX_MATRIX_WIDTH && 4 * k > width)
        ? new Trainer.Direct<>(() -> decompose(rows, k))
        : new SubspaceTrainer(rows, k);
  }

  /** A collective call. Rank 0 decomposes the whole covariance, and the others return null. */
  static Lapack.@Nullable Eigenpairs decompose(Rows rows, int k) {
    int width = rows.width();
    rows.reserveHeap(width * (1.5 * width + k), "Decomposing its covariance");
    double[] triangle = new CovarianceProducts(rows).triangle();
    rows.log("decomposing the covariance");
    ToDoubleBiFunction<Integer, Integer> entry = (i, j) -> triangle[VectorMath.packedIndex(i, j)];
    return rows.comm().rank() == 0
        ? normalise(rows, Lapack.largestEigenpairs(width, k, entry))
        : null;
  }

  /** Makes each vector's largest entry positive, and each value a share of the total variance. */
  static Lapack.Eigenpairs normalise(Rows rows, Lapack.Eigenpairs pairs) {
    for (double[] vector : pairs.vectors()) {
      double largest = Arrays.stream(vector).reduce(0, (a, b) -> Math.abs(b) > Math.abs(a) ? b : a);
      VectorMath.scale(Math.signum(largest), vector);
    }
    double[] deviations = deviations(rows);
    double total = VectorMath.dot(deviations, deviations);
    Arrays.setAll(pairs.values(), c -> Math.max(0, pairs.values()[c]) / total);
    return pairs;
  }

  /** Each column's population standard deviation. */
  static double[] deviations(Rows rows) {
    return IntStream.range(0, rows.width())
        .mapToDouble(j -> Math.sqrt(rows.moments().variance(j)))
        .toArray();
  }
}
