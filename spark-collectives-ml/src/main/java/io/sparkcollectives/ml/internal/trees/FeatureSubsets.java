package io.sparkcollectives.ml.internal.trees;

import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** Draws the columns of one tree's nodes. All ranks draw the same. */
final class FeatureSubsets {
  private final Binning binning;
  private final int perNode;
  private final SplittableRandom random;

  /** All features, in the order that the draws so far have left. */
  private final int[] features;

  FeatureSubsets(Binning binning, int width, int perNode, SplittableRandom random) {
    this.binning = binning;
    this.perNode = perNode;
    this.random = random;
    this.features = IntStream.range(0, width).toArray();
  }

  /** As in MLlib, a feature that cannot be split is drawn like any other. */
  ColumnSet next() {
    int[] columns = new int[perNode];
    int count = 0;
    for (int i = 0; i < perNode; i++) {
      int other = random.nextInt(i, features.length);
      int feature = features[other];
      features[other] = features[i];
      features[i] = feature;
      if (binning.column(feature) >= 0) {
        columns[count++] = binning.column(feature);
      }
    }
    return ColumnSet.of(binning, Arrays.copyOf(columns, count), false);
  }
}
