package io.sparkcollectives.ml.internal.kmeans;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.ml.internal.math.VectorMath;
import io.sparkcollectives.ml.internal.rows.RowBlock;
import io.sparkcollectives.ml.internal.rows.RowProducts;
import java.util.Arrays;
import java.util.stream.Stream;

/**
 * Finds each row's nearest centre with a matrix product. Far from the origin that product loses
 * digits, so centres that it cannot tell apart are compared by their exact distances.
 */
final class NearestCentres {
  /** Receives a row's nearest centre, and the squared distance to that centre. */
  interface Visitor {
    void accept(RowBlock block, int row, int centre, double distance);
  }

  private final double[][] points;
  private final double[] squares;
  private final double[] halfSquares;
  private final double maxNorm;

  NearestCentres(double[][] points) {
    this.points = points;
    this.squares = Stream.of(points).mapToDouble(point -> VectorMath.dot(point, point)).toArray();
    this.halfSquares = Arrays.stream(squares).map(each -> each / 2).toArray();
    this.maxNorm = Math.sqrt(Arrays.stream(squares).max().orElseThrow());
  }

  /** Visits every row. A tie goes to the centre with the lower index. */
  void assign(Iterable<RowBlock> blocks, RowProducts products, Visitor visitor) {
    RowProducts.SliceVisitor slices =
        (block, first, count, dots) -> {
          for (int row = 0; row < count; row++) {
            assign(block, first + row, dots, row * points.length, visitor);
          }
        };
    products.multiply(blocks, VectorMath.asColumns(points), points.length, slices);
  }

  private void assign(RowBlock block, int row, double[] dots, int at, Visitor visitor) {
    int nearest = 0;
    double best = Double.POSITIVE_INFINITY;
    double second = best;
    for (int c = 0; c < halfSquares.length; c++) {
      double score = halfSquares[c] - dots[at + c];
      if (score < second) {
        second = score < best ? best : score;
        nearest = score < best ? c : nearest;
        best = score < best ? score : best;
      }
    }
    double distance = block.squaredDistance(row, points[nearest], squares[nearest]);
    if (!Double.isFinite(distance + maxNorm)) {
      throw Checks.badArgument(
          "The features hold values whose squares overflow; expected them to stay under about 1e150.");
    }
    // Any score up to this bound may be the best one but for rounding.
    double bound =
        best + 0x1p-51 * (block.width() + 2) * maxNorm * (2 * maxNorm + Math.sqrt(distance));
    for (int c = 0; second <= bound && c < points.length; c++) {
      if (halfSquares[c] - dots[at + c] <= bound) {
        double other = block.squaredDistance(row, points[c], squares[c]);
        if (other < distance || (other == distance && c < nearest)) {
          nearest = c;
          distance = other;
        }
      }
    }
    visitor.accept(block, row, nearest, distance);
  }
}
