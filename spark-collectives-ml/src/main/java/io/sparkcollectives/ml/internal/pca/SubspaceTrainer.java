package io.sparkcollectives.ml.internal.pca;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.math.Lapack;
import io.sparkcollectives.ml.internal.math.VectorMath;
import io.sparkcollectives.ml.internal.rows.CovarianceProducts;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the top eigenvectors of the covariance by subspace iteration with Chebyshev filters (Zhou
 * and Saad, 2007). Each vector must converge relative to its own eigenvalue, and is then projected
 * out. So a column of a far larger scale hides none of the others.
 *
 * <p>The ranks share each product with the covariance, and all repeat the other arithmetic.
 */
final class SubspaceTrainer implements Trainer<SubspaceTrainer.SubspaceState, Lapack.Eigenpairs> {
  private static final double TOLERANCE = 1e-9;
  private static final int MAX_DEGREE = 24;

  /** If a filter grew one direction by more than this factor, rounding would erase the others. */
  private static final double MAX_GROWTH = 1e8;

  /** About as many products with the covariance as a fit needs on real data. */
  private static final int TYPICAL_PRODUCTS = 30;

  /** The components that have converged, and the subspace in which the others are sought. */
  static final class SubspaceState implements Serializable {
    private static final long serialVersionUID = 1;

    final Random random = new Random(1);
    final List<double[]> found = new ArrayList<>();
    final double[] values;
    final double[] lastResiduals;
    double[][] basis;
    int iterations;

    SubspaceState(int k, double[][] basis) {
      this.basis = basis;
      this.values = new double[k];
      this.lastResiduals = new double[k];
      Arrays.fill(lastResiduals, Double.POSITIVE_INFINITY);
    }
  }

  private final int k;
  private final int width;
  private final int basisSize;
  private final int maxIterations;
  private final double[] deviations;
  private CovarianceProducts.@Nullable Multiplier covariance;

  SubspaceTrainer(Rows rows, int k) {
    this.k = k;
    this.width = rows.width();
    // Vectors beyond the k wanted ones speed up convergence.
    this.basisSize = (int) Math.min(width, k + Math.max(14L, k / 2));
    // A narrow covariance can be decomposed in full instead, so the iteration gives up sooner.
    this.maxIterations = width <= PcaFit.MAX_MATRIX_WIDTH ? 100 : 1000;
    this.deviations = PcaFit.deviations(rows);
    double vectors = 8.0 * rows.tableLength(basisSize, "directions");
    double formingCost = (double) rows.entries() * rows.entries() / rows.count();
    double products = (double) TYPICAL_PRODUCTS * basisSize;
    boolean formed =
        width <= PcaFit.MAX_MATRIX_WIDTH
            && formingCost + 2 * products * width * width < 4 * products * rows.entries();
    double matrix = formed ? (0.5 + 1.0 / rows.comm().size()) * width * width : 0;
    rows.reserveHeap(vectors + matrix, "Finding " + k + " components");
    CovarianceProducts source = new CovarianceProducts(rows);
    this.covariance = formed ? source.formMatrix() : source::multiplyByRows;
  }

  @Override
  public SubspaceState start(Rows rows) {
    return new SubspaceState(k, new double[basisSize][width]);
  }

  @Override
  public SubspaceState step(Rows rows, SubspaceState state) {
    orthonormalise(state);
    double[][] left = state.basis;
    double[][] right = multiply(rows, state, left);
    int size = left.length;
    // LAPACK's rounding may differ between hosts, so only one rank calls it.
    Lapack.Eigenpairs ritz =
        rows.fromRankZero(
            () ->
                Lapack.largestEigenpairs(size, size, (i, j) -> VectorMath.dot(left[i], right[j])));
    double[][] basis = rotate(left, ritz.vectors());
    double[][] images = rotate(right, ritz.vectors());
    double[] estimates = ritz.values();
    int wanted = k - state.found.size();
    int done = acceptConverged(state, basis, images, estimates);
    state.iterations++;
    state.basis = Arrays.copyOfRange(basis, done, size);
    if (!isDone(state)) {
      // The edge lies strictly below the wanted eigenvalues, even where many are equal.
      double edge = Math.min(estimates[size - 1], 0.999 * estimates[wanted - 1]);
      state.basis =
          filter(rows, state, Arrays.copyOfRange(images, done, size), estimates[done], edge);
    }
    return state;
  }

  @Override
  public boolean isDone(SubspaceState state) {
    return state.found.size() == k || state.iterations == maxIterations;
  }

  @Override
  public Lapack.@Nullable Eigenpairs finish(Rows rows, SubspaceState state) {
    if (state.found.size() < k) {
      require(
          width <= PcaFit.MAX_MATRIX_WIDTH,
          "PCA of column '%s' has not converged in %d iterations, because many of its largest variances are nearly equal. Choose another k, or use at most %d columns, which are decomposed exactly.",
          rows.columns().features().name(),
          maxIterations,
          PcaFit.MAX_MATRIX_WIDTH);
      covariance = null; // The full decomposition needs the memory.
      return PcaFit.decompose(rows, k);
    }
    List<Integer> order =
        IntStream.range(0, k)
            .boxed()
            .sorted(Comparator.comparingDouble(c -> -state.values[c]))
            .toList();
    double[] values = order.stream().mapToDouble(c -> state.values[c]).toArray();
    double[][] vectors = order.stream().map(state.found::get).toArray(double[][]::new);
    return PcaFit.normalise(rows, new Lapack.Eigenpairs(values, vectors));
  }

  @Override
  public int maxIterations() {
    return maxIterations;
  }

  @Override
  public long stateValues(SubspaceState state) {
    return (long) basisSize * width;
  }

  @Override
  public Optional<String> progress(SubspaceState state) {
    int found = state.found.size();
    double residual = state.lastResiduals[Math.min(found, k - 1)];
    return Optional.of(
        String.format(Locale.ROOT, "%d of %d components, residual %.1e", found, k, residual));
  }

  /** Keeps the leading vectors that have converged or stalled at rounding. Returns their number. */
  private int acceptConverged(
      SubspaceState state, double[][] vectors, double[][] images, double[] estimates) {
    int first = state.found.size();
    int wanted = k - first;
    int done = 0;
    for (int c = 0; c < wanted; c++) {
      double[] rest = images[c].clone();
      VectorMath.addScaled(-estimates[c], vectors[c], rest);
      double residual = VectorMath.norm(rest);
      double noise =
          1e-12
              * VectorMath.norm(deviations)
              * VectorMath.dot(deviations, Arrays.stream(vectors[c]).map(Math::abs).toArray());
      // The residual of a large component must also be small beside the last wanted eigenvalue.
      double allowed =
          Math.min(
              TOLERANCE * estimates[c],
              1e-6 * Math.sqrt(Math.max(0, estimates[c] * estimates[wanted - 1])));
      boolean stalled = residual <= noise && residual > state.lastResiduals[first + c] / 2;
      state.lastResiduals[first + c] = residual;
      if (done == c && (stalled || residual <= allowed)) {
        state.values[first + c] = estimates[c];
        state.found.add(vectors[c]);
        done++;
      }
    }
    return done;
  }

  /** Applies to the basis a Chebyshev polynomial that damps eigenvalues from 0 to the edge. */
  private double[][] filter(
      Rows rows, SubspaceState state, double[][] images, double largest, double edge) {
    if (!(edge > largest / MAX_GROWTH && edge > 0)) {
      return images;
    }
    double x = 2 * largest / edge - 1;
    // StrictMath gives every rank the same degree, and so the same number of collective calls.
    double degree =
        Math.min(MAX_DEGREE, StrictMath.log(MAX_GROWTH) / StrictMath.log(x + Math.sqrt(x * x - 1)));
    double[][] before = state.basis;
    double[][] now = images;
    for (int c = 0; c < now.length; c++) {
      VectorMath.scale(2 / edge, now[c]);
      VectorMath.addScaled(-1, before[c], now[c]);
    }
    for (int step = 2; step <= degree; step++) {
      double[][] next = multiply(rows, state, now);
      for (int c = 0; c < next.length; c++) {
        VectorMath.scale(4 / edge, next[c]);
        VectorMath.addScaled(-2, now[c], next[c]);
        VectorMath.addScaled(-1, before[c], next[c]);
      }
      before = now;
      now = next;
    }
    return now;
  }

  /** A collective call. Multiplies by the covariance, and projects out the components found. */
  private double[][] multiply(Rows rows, SubspaceState state, double[][] vectors) {
    int count = vectors.length;
    double[] sums = new double[width * count];
    Objects.requireNonNull(covariance).add(VectorMath.asColumns(vectors), count, sums);
    rows.comm().allReduce(Tensor.of(sums), ReduceOp.SUM);
    double[][] images = new double[count][width];
    for (int i = 0; i < sums.length; i++) {
      images[i % count][i / count] = sums[i];
    }
    Stream.of(images).forEach(image -> projectOut(state.found, image));
    return images;
  }

  private static void projectOut(List<double[]> units, double[] vector) {
    units.forEach(unit -> VectorMath.addScaled(-VectorMath.dot(unit, vector), unit, vector));
  }

  private static double[][] rotate(double[][] vectors, double[][] rotation) {
    double[][] rotated = new double[vectors.length][vectors[0].length];
    for (int c = 0; c < rotated.length; c++) {
      for (int i = 0; i < vectors.length; i++) {
        VectorMath.addScaled(rotation[c][i], vectors[i], rotated[c]);
      }
    }
    return rotated;
  }

  /** Gram-Schmidt, repeated until a vector keeps its length. A vanishing vector is drawn anew. */
  private static void orthonormalise(SubspaceState state) {
    List<double[]> units = new ArrayList<>(state.found);
    for (double[] vector : state.basis) {
      double before;
      double length = VectorMath.norm(vector);
      int rounds = 0;
      do {
        if (!(length > 1e-140 && length < 1e140) || ++rounds % 4 == 0) {
          Arrays.setAll(vector, j -> state.random.nextGaussian());
          length = VectorMath.norm(vector);
        }
        before = length;
        projectOut(units, vector);
        length = VectorMath.norm(vector);
      } while (length < before / 2);
      VectorMath.scale(1 / length, vector);
      units.add(vector);
    }
  }
}
