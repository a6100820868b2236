package io.sparkcollectives.ml.internal.als;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.select.Devices;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.ml.internal.mllib.MllibAls;
import io.sparkcollectives.spi.Rank;
import java.nio.DoubleBuffer;
import java.util.Arrays;
import java.util.function.BinaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Solves the factors of one side from those of the other, by MLlib's equations and in float64.
 *
 * <p>A row's ratings become the lines (s·y, t) of a matrix, where y is the other side's factor.
 * That matrix times itself holds both Σ s²·yyᵀ and, as its last line, Σ s·t·y.
 */
final class FactorSolver implements AutoCloseable {
  /** The lines that are multiplied at once have so many values, which stay in the cache. */
  private static final int VALUES_AT_ONCE = 1 << 14;

  /** Stands for a confidence of 0, so that t stays finite. Its share of A rounds away. */
  private static final double LEAST_CONFIDENCE = 1e-200;

  private static final int LEAST_NATIVE_RANK = 24;

  private final Communicator comm;
  private final AlsParams params;
  private final int rank;
  private final int stride;
  private final int linesAtOnce;
  private final Device device;
  private final Device.Blas blas;
  private final Device.@Nullable Solver nativeSolver;
  private final Device.Buffer linesBuffer;
  private final Device.Buffer sumsBuffer;
  private final DoubleBuffer linesView;
  private final DoubleBuffer sumsView;
  private final double[] lines;
  private final double[] sums;

  /** What every row's sums start from: YᵀY for implicit ratings, and else 0. */
  private final double[] shared;

  private final @Nullable BinaryOperator<double[]> nonnegative;

  FactorSolver(Communicator comm, AlsParams params) {
    this.comm = comm;
    this.params = params;
    this.rank = params.rank();
    this.stride = rank + 1;
    this.linesAtOnce = Math.max(32, VALUES_AT_ONCE / stride);
    this.device = Devices.cpu(Rank.of(comm), ElementType.FLOAT64);
    this.blas = device.blas().orElseThrow();
    this.nativeSolver = rank < LEAST_NATIVE_RANK ? null : device.solver().orElse(null);
    this.lines = new double[linesAtOnce * stride];
    this.sums = new double[stride * stride];
    this.shared = sums.clone();
    this.linesBuffer = device.allocate(ElementType.FLOAT64, lines.length);
    this.sumsBuffer = device.allocate(ElementType.FLOAT64, sums.length);
    this.linesView = (DoubleBuffer) linesBuffer.span().buffer();
    this.sumsView = (DoubleBuffer) sumsBuffer.span().buffer();
    this.nonnegative = params.nonnegative() ? MllibAls.nonnegativeSolver(rank) : null;
  }

  /** A collective call. */
  void solve(RatingSide side, RatingSide other) {
    if (params.implicit()) {
      sumSquares(other);
    }
    side.solve(
        other,
        (block, fetched) -> {
          for (int row = 0; row < block.starts().length - 1; row++) {
            if (row % 256 == 0) {
              Rank.of(comm).checkAlive();
            }
            int counted = sum(block, row, fetched);
            solveRow(counted, side, block.first() + row);
          }
        });
  }

  private void sumSquares(RatingSide side) {
    Arrays.fill(shared, 0);
    sumsView.put(0, shared);
    for (int first = 0; first < side.ids.size(); first += linesAtOnce) {
      int count = Math.min(linesAtOnce, side.ids.size() - first);
      for (int line = 0; line < count; line++) {
        for (int i = 0; i < rank; i++) {
          lines[line * stride + i] = side.factors[(first + line) * rank + i];
        }
        lines[line * stride + rank] = 0;
      }
      addLines(count);
    }
    sumsView.get(0, shared);
    comm.allReduce(Tensor.of(shared), ReduceOp.SUM);
  }

  /** Sets the sums of a row, and gives the number of its ratings that count for the penalty. */
  private int sum(RatingSide.RatingBlock block, int row, double[] fetched) {
    int[] others = block.others();
    float[] ratings = block.ratings();
    int end = block.starts()[row + 1];
    int counted = 0;
    sumsView.put(0, shared);
    for (int first = block.starts()[row]; first < end; first += linesAtOnce) {
      int count = Math.min(linesAtOnce, end - first);
      for (int line = 0; line < count; line++) {
        double rating = ratings[first + line];
        if (params.implicit()) {
          double confidence = Math.max(LEAST_CONFIDENCE, params.alpha() * Math.abs(rating));
          double root = Math.sqrt(confidence);
          setLine(
              line, fetched, others[first + line], root, rating > 0 ? (1 + confidence) / root : 0);
          counted += rating > 0 ? 1 : 0;
        } else {
          setLine(line, fetched, others[first + line], 1, rating);
          counted++;
        }
      }
      addLines(count);
    }
    return counted;
  }

  private void setLine(int line, double[] factors, int factor, double scale, double last) {
    int to = line * stride;
    System.arraycopy(factors, factor * rank, lines, to, rank);
    if (scale != 1) {
      for (int i = to; i < to + rank; i++) {
        lines[i] *= scale;
      }
    }
    lines[to + rank] = last;
  }

  private void addLines(int count) {
    linesView.put(0, lines, 0, count * stride);
    // At these sizes the whole product takes no longer than a triangle of it.
    blas.addCross(linesBuffer, linesBuffer, sumsBuffer, stride, count, stride);
  }

  private void solveRow(int counted, RatingSide side, int number) {
    if (counted == 0) {
      Arrays.fill(sums, rank * stride, sums.length, 0);
    } else if (!solveSums(params.penalty() * counted)) {
      throw Checks.badArgument(
          "The equations of the id %d are singular; expected regParam to prevent that, but it is %s.",
          side.ids.id(number), params.penalty());
    }
    for (int i = 0; i < rank; i++) {
      side.factors[number * rank + i] = (float) sums[rank * stride + i];
    }
  }

  /** Leaves the solution in the last line of {@link #sums}, or gives false if there is none. */
  private boolean solveSums(double penalty) {
    int last = rank * stride;
    for (int diagonal = 0; diagonal < last; diagonal += stride + 1) {
      sumsView.put(diagonal, sumsView.get(diagonal) + penalty);
    }
    if (nativeSolver != null && nonnegative == null) {
      boolean solved = nativeSolver.solve(sumsBuffer, rank);
      sumsView.get(last, sums, last, rank);
      return solved;
    }
    sumsView.get(0, sums);
    if (nonnegative == null) {
      return Cholesky.solve(sums, rank, stride);
    }
    double[] matrix = new double[rank * rank];
    for (int row = 0; row < rank; row++) {
      System.arraycopy(sums, row * stride, matrix, row * rank, rank);
    }
    System.arraycopy(
        nonnegative.apply(matrix, Arrays.copyOfRange(sums, last, last + rank)),
        0,
        sums,
        last,
        rank);
    return true;
  }

  @Override
  public void close() {
    device.close();
  }
}
