package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.spi.Rank;
import java.util.stream.IntStream;

/** Chooses each token's experts and their shares. Scores have float32's precision or more. */
public final class TopKGate {
  private final LocalProducts router;
  private final int experts;
  private final int topK;
  private final boolean normalize;
  private final PackedRows scores;

  /**
   * @param router has one matrix (H, E), in float32 or float64
   * @param normalize whether the softmax is over the chosen scores, and not over all
   */
  public TopKGate(Experts router, Rank task, int topK, boolean normalize) {
    this.router = new LocalProducts(router, task);
    this.experts = router.all.get(0).outputs();
    this.topK = topK;
    this.normalize = normalize;
    this.scores = new PackedRows(router.space.accumulator, Integer.MAX_VALUE - 8);
  }

  /** A token's best expert comes first. */
  public Choices route(PackedRows tokens) {
    int count = tokens.count();
    scores.clear();
    IntStream.range(0, count).forEach(unused -> scores.add(experts));
    router.multiply(tokens, new Choices(1, new int[count], null), scores, parts -> {});
    int[] chosen = new int[count * topK];
    double[] shares = new double[count * topK];
    for (int i = 0; i < count; i++) {
      choose(scores.row(i).asTensor().toDoubleArray(), chosen, shares, i * topK);
    }
    return new Choices(topK, chosen, shares);
  }

  private void choose(double[] scores, int[] chosen, double[] shares, int at) {
    boolean[] taken = new boolean[scores.length];
    for (int i = 0; i < topK; i++) {
      int best = -1;
      for (int e = 0; e < scores.length; e++) {
        if (!taken[e] && (best < 0 || scores[e] > scores[best])) {
          best = e;
        }
      }
      taken[best] = true;
      chosen[at + i] = best;
    }
    double top = scores[chosen[at]];
    double sum = 0;
    for (int e = 0; e < scores.length; e++) {
      sum += taken[e] || !normalize ? Math.exp(scores[e] - top) : 0;
    }
    for (int i = at; i < at + topK; i++) {
      shares[i] = Math.exp(scores[chosen[i]] - top) / sum;
    }
  }
}
