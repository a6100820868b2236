package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.device.Affine;
import io.sparkcollectives.mc2.internal.device.Device;
import io.sparkcollectives.spi.Span;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** Chooses each token's experts and their shares. Scores have float32's precision or more. */
public final class TopKGate extends TiledOperator {
  /** For token i, the entries from {@code i * topK} on, best first. */
  public record Choices(int topK, int[] experts, double[] shares) {}

  private final Layer gate;
  private final int topK;
  private final boolean normalize;

  /**
   * @param gate (H, E), in float32 or float64
   * @param normalize whether the softmax is over the chosen scores, and not over all
   */
  public TopKGate(Communicator comm, Tensor gate, int topK, boolean normalize) {
    super(comm, gate.elementType());
    this.gate = space.prepare(new Affine(gate, null));
    this.topK = topK;
    this.normalize = normalize;
  }

  public Choices route(List<Span> tokens) {
    int count = tokens.size();
    Choices choices = new Choices(topK, new int[count * topK], new double[count * topK]);
    int step = space.tileRows(count, gate.k(), true);
    List<Range> tiles =
        IntStream.iterate(0, at -> at < count, at -> at + step)
            .mapToObj(at -> new Range(at, Math.min(count, at + step)))
            .toList();
    space.run(
        tiles,
        List.of(
            (tile, slot) -> score(tile, slot, tokens),
            TileLoop.afterMatMul((tile, slot) -> choose(tile, slot, choices))));
    return choices;
  }

  private CompletableFuture<?> score(Range tile, int slot, List<Span> tokens) {
    Device.Buffer x = space.input(slot, tile.count(), gate.k());
    for (int i = 0; i < tile.count(); i++) {
      tokens.get(tile.from() + i).copyTo(0, x.span(), i * gate.k(), gate.k());
    }
    gate.product().run(x, tile.count(), space.product(slot, tile.count(), gate.n()), 0);
    return TileLoop.DONE;
  }

  private CompletableFuture<?> choose(Range tile, int slot, Choices choices) {
    Tensor scores = space.finishProduct(slot, tile.count(), gate);
    for (int i = 0; i < tile.count(); i++) {
      choose(scores.slice(i, i + 1).toDoubleArray(), choices, (tile.from() + i) * topK);
    }
    return TileLoop.DONE;
  }

  private void choose(double[] scores, Choices choices, int at) {
    boolean[] taken = new boolean[scores.length];
    for (int i = 0; i < topK; i++) {
      int best = -1;
      for (int e = 0; e < scores.length; e++) {
        if (!taken[e] && (best < 0 || scores[e] > scores[best])) {
          best = e;
        }
      }
      taken[best] = true;
      choices.experts()[at + i] = best;
    }
    double top = scores[choices.experts()[at]];
    double sum = 0;
    for (int e = 0; e < scores.length; e++) {
      sum += taken[e] || !normalize ? Math.exp(scores[e] - top) : 0;
    }
    for (int i = at; i < at + topK; i++) {
      choices.shares()[i] = Math.exp(scores[choices.experts()[i]] - top) / sum;
    }
  }
}
