package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.ml.internal.rows.Block;
import io.sparkcollectives.ml.internal.rows.Products;
import java.util.Arrays;
import java.util.stream.Stream;

/**
 * Finds each row's nearest centre by a matrix product. Distances from norms cancel far from the
 * origin, so centres that rounding cannot tell apart are measured again, directly.
 */
final class Centres {
  /** Is told a row's centre, and the squared distance to it. */
  interface Visitor {
    void accept(Block block, int row, int centre, double distance);
  }

  private final double[][] points;
  private final double[] squares;
  private final double[] halfSquares;
  private final double longest;

  Centres(double[][] points) {
    this.points = points;
    this.squares = Stream.of(points).mapToDouble(point -> Loops.dot(point, point)).toArray();
    this.halfSquares = Arrays.stream(squares).map(each -> each / 2).toArray();
    this.longest = Math.sqrt(Arrays.stream(squares).max().orElseThrow());
  }

  /** A tie goes to the earlier centre. */
  void assign(Iterable<Block> blocks, Products products, Visitor visitor) {
    products.multiply(
        blocks,
        Loops.asColumns(points),
        points.length,
        (block, first, count, dots) -> {
          for (int row = 0; row < count; row++) {
            assign(block, first + row, dots, row * points.length, visitor);
          }
        });
  }

  private void assign(Block block, int row, double[] dots, int at, Visitor visitor) {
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
    double distance = block.distance(row, points[nearest], squares[nearest]);
    if (!Double.isFinite(distance + longest)) {
      throw Checks.badArgument(
          "The features hold values whose squares overflow; expected them to stay under about 1e150.");
    }
    double doubt =
        best + 0x1p-51 * (block.width() + 2) * longest * (2 * longest + Math.sqrt(distance));
    for (int c = 0; second <= doubt && c < points.length; c++) {
      if (halfSquares[c] - dots[at + c] <= doubt) {
        double other = block.distance(row, points[c], squares[c]);
        if (other < distance || (other == distance && c < nearest)) {
          nearest = c;
          distance = other;
        }
      }
    }
    visitor.accept(block, row, nearest, distance);
  }
}
