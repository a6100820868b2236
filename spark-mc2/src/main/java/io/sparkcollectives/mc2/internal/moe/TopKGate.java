package io.sparkcollectives.mc2.internal.moe;

import io.sparkcollectives.mc2.internal.tiles.ExpertChoices;
import io.sparkcollectives.mc2.internal.tiles.Experts;
import io.sparkcollectives.mc2.internal.tiles.LocalMultiplier;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.spi.Rank;
import java.util.stream.IntStream;

/** Chooses each token's experts and their gate weights. Scores have at least float32 precision. */
public final class TopKGate {
  private final LocalMultiplier router;
  private final int experts;
  private final int topK;
  private final boolean normalize;
  private final PackedRows scores;

  /**
   * Makes the gate of one task.
   *
   * @param router has one matrix (H, E), in float32 or float64
   * @param normalize whether the softmax is over the chosen scores instead of over all
   */
  public TopKGate(Experts router, Rank task, int topK, boolean normalize) {
    this.router = new LocalMultiplier(router, task);
    this.experts = router.outputs(0);
    this.topK = topK;
    this.normalize = normalize;
    this.scores = new PackedRows(router.space.accumulator, Integer.MAX_VALUE - 8);
  }

  /** Returns each token's experts, best first. */
  public ExpertChoices route(PackedRows tokens) {
    int count = tokens.count();
    scores.clear();
    IntStream.range(0, count).forEach(unused -> scores.add(experts));
    router.multiply(tokens, new ExpertChoices(1, new int[count], null), scores, parts -> {});
    int[] chosen = new int[count * topK];
    double[] gateWeights = new double[count * topK];
    for (int i = 0; i < count; i++) {
      choose(scores.row(i).asTensor().toDoubleArray(), chosen, gateWeights, i * topK);
    }
    return new ExpertChoices(topK, chosen, gateWeights);
  }

  private void choose(double[] scores, int[] chosen, double[] gateWeights, int at) {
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
      gateWeights[i] = Math.exp(scores[chosen[i]] - top) / sum;
    }
  }
}
