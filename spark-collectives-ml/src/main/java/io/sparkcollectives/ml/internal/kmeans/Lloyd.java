package io.sparkcollectives.ml.internal.kmeans;

import io.sparkcollectives.ml.internal.math.VectorMath;
import io.sparkcollectives.ml.internal.rows.RowBlock;
import io.sparkcollectives.ml.internal.rows.RowProducts;
import java.io.Serializable;
import java.util.Arrays;
import java.util.function.Consumer;

/**
 * One step of Lloyd's algorithm, over the rows of all ranks or over one rank's candidates.
 *
 * @param sumOverRanks adds the other ranks' values to an array, in place
 * @param cosine whether rows and centres have length 1
 */
record Lloyd(
    Iterable<RowBlock> blocks,
    RowProducts products,
    Consumer<double[]> sumOverRanks,
    boolean cosine) {
  /**
   * The centres after some iterations.
   *
   * @param cost the weighted sum of squared distances before the last move, as MLlib reports it
   * @param longestMove the largest squared distance by which the last step moved a centre
   */
  record LloydState(double[][] centres, double cost, double longestMove, int iterations)
      implements Serializable {
    LloydState(double[][] initialCentres) {
      this(initialCentres, 0, Double.POSITIVE_INFINITY, 0);
    }
  }

  /** Moves each centre that has rows to their mean. It reuses the given state's arrays. */
  LloydState step(LloydState state) {
    double[][] centres = state.centres();
    int k = centres.length;
    int width = centres[0].length;
    double[][] sums = new double[k][width];
    // One message holds each centre's weight, the cost, and each centre's sum of rows.
    double[] totals = new double[k * (width + 1) + 1];
    new NearestCentres(centres)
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
    sumOverRanks.accept(totals);
    double longest = 0;
    for (int c = 0; c < k; c++) {
      double[] mean = sums[c];
      System.arraycopy(totals, k + 1 + c * width, mean, 0, width);
      double divisor = cosine ? VectorMath.norm(mean) : totals[c];
      if (divisor > 0) {
        Arrays.setAll(mean, j -> mean[j] / divisor);
        VectorMath.addScaled(-1, mean, centres[c]);
        longest = Math.max(longest, VectorMath.dot(centres[c], centres[c]));
        centres[c] = mean;
      }
    }
    return new LloydState(centres, totals[k], longest, state.iterations() + 1);
  }
}
