package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.mc2.internal.tiles.ExpertChoices;
import io.sparkcollectives.mc2.internal.tiles.Experts;
import io.sparkcollectives.mc2.internal.tiles.LocalMultiplier;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;

/** What the replicated layout runs, with ranks in the place of an executor's tasks. */
final class ReplicatedWeights {
  private static final int GROUPS = 3;
  private static final int ROWS = 100;
  private static final int K = 40;
  private static final int N = 9;

  private record Copy(Experts experts) implements ExecutorWeights.Held {
    @Override
    public void close() {
      experts.close();
    }
  }

  private final ElementType type;
  private final List<String> engines = new CopyOnWriteArrayList<>();

  private ReplicatedWeights(ElementType type) {
    this.type = type;
  }

  /**
   * Compares each task's products with plain sums. Gives the engine of each copy of the weights.
   */
  static List<String> check(LocalGroup tasks, ElementType type) {
    ReplicatedWeights weights = new ReplicatedWeights(type);
    tasks
        .option("internal.keepWeights", "1ms")
        .option("internal.tileRows", "7")
        .forEach(weights::multiply);
    return weights.engines;
  }

  private static int weight(int group, int k, int n) {
    return (group + k * k + k * n) % 3 - 1;
  }

  private Copy load(Rank task) {
    Experts experts = Experts.shared(task, type, true);
    engines.add(experts.engine());
    IntStream.range(0, GROUPS)
        .mapToObj(g -> Cases.filled(type, at -> weight(g, at[0], at[1]), K, N))
        .forEach(weight -> experts.add(new Affine(weight, null), false));
    return new Copy(experts);
  }

  private void multiply(Communicator comm) throws IOException {
    Rank task = Rank.of(comm);
    ExecutorWeights.Budget budget = new ExecutorWeights.Budget(1 << 20, false);
    Copy copy = ExecutorWeights.share(task, this, type, 1, budget, resident -> load(task));
    Random random = new Random(comm.rank());
    int[] groups = random.ints(ROWS, 0, GROUPS).toArray();
    Tensor rows = Cases.filled(type, at -> random.nextInt(3) - 1, ROWS, K);
    PackedRows x = new PackedRows(Device.accumulatorOf(type), 0);
    PackedRows y = new PackedRows(Device.accumulatorOf(type), 0);
    for (int row = 0; row < ROWS; row++) {
      Span.of(rows.slice(row, row + 1)).copyTo(x.add(K));
      y.add(N);
    }
    new LocalMultiplier(copy.experts(), task)
        .multiply(x, new ExpertChoices(1, groups, null), y, tiles -> {});
    double[] values = rows.toDoubleArray();
    Tensor expected =
        Cases.filled(
            ElementType.FLOAT64,
            at ->
                IntStream.range(0, K)
                    .mapToDouble(k -> values[at[0] * K + k] * weight(groups[at[0]], k, at[1]))
                    .sum(),
            ROWS,
            N);
    assertThat(y.all().asTensor().toDoubleArray())
        .containsExactly(expected.toDoubleArray(), within(0.0));
    // The shared weights wait on behalf of the rank that loaded them, so that rank must stay.
    comm.barrier();
  }
}
