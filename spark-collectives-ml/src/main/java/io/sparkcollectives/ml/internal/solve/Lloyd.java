package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.ml.internal.rows.Block;
import io.sparkcollectives.ml.internal.rows.Products;
import java.util.Arrays;
import java.util.function.Consumer;

/** Lloyd's iteration, on the rows of one rank or of all. */
final class Lloyd {
  private final Iterable<Block> blocks;
  private final Products products;
  private final Consumer<double[]> sum;
  private final boolean onSphere;
  private final double[][] centres;
  private double cost;

  /**
   * @param sum adds the other ranks' values to an array
   * @param onSphere whether rows and centres have length 1
   * @param centres are moved in place
   */
  Lloyd(
      Iterable<Block> blocks,
      Products products,
      Consumer<double[]> sum,
      boolean onSphere,
      double[][] centres) {
    this.blocks = blocks;
    this.products = products;
    this.sum = sum;
    this.onSphere = onSphere;
    this.centres = centres;
  }

  /** The weighted sum of the squared distances, from before the last move. */
  double cost() {
    return cost;
  }

  /** Moves each centre that has rows to their mean, and gives the longest move, squared. */
  double move() {
    int k = centres.length;
    int width = centres[0].length;
    double[][] sums = new double[k][width];
    double[] totals = new double[k * (width + 1) + 1];
    new Centres(centres)
        .assign(
            blocks,
            products,
            (block, row, centre, distance) -> {
              double weight = block.weights()[row];
              block.addTo(sums[centre], row, weight);
              totals[centre] += weight;
              totals[k] += weight * distance;
            });
    for (int c = 0; c < k; c++) {
      System.arraycopy(sums[c], 0, totals, k + 1 + c * width, width);
    }
    sum.accept(totals);
    cost = totals[k];
    double longest = 0;
    for (int c = 0; c < k; c++) {
      double[] mean = sums[c];
      System.arraycopy(totals, k + 1 + c * width, mean, 0, width);
      double divisor = onSphere ? Loops.norm(mean) : totals[c];
      if (divisor > 0) {
        Arrays.setAll(mean, j -> mean[j] / divisor);
        Loops.addScaled(-1, mean, centres[c]);
        longest = Math.max(longest, Loops.dot(centres[c], centres[c]));
        centres[c] = mean;
      }
    }
    return longest;
  }
}
