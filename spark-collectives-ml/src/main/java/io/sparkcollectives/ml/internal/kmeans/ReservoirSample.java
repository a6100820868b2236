package io.sparkcollectives.ml.internal.kmeans;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.rows.RowBlock;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;

/**
 * Samples the rows of all ranks by weight, without replacement, in one pass. Each row gets a random
 * key, and the smallest keys win (Efraimidis and Spirakis, 2006).
 */
final class ReservoirSample {
  private record KeyedRow(double key, RowBlock row) {}

  private final int size;
  private final SplittableRandom random;
  private final PriorityQueue<KeyedRow> kept =
      new PriorityQueue<>(Comparator.comparingDouble(KeyedRow::key).reversed());

  ReservoirSample(int size, SplittableRandom random) {
    this.size = size;
    this.random = random;
  }

  void offer(RowBlock block, int row, double weight) {
    double key = random.nextExponential() / weight;
    if (Double.isFinite(key) && (kept.size() < size || key < kept.element().key)) {
      kept.add(new KeyedRow(key, block.row(row, 1)));
      if (kept.size() > size) {
        kept.remove();
      }
    }
  }

  /** A collective call. Returns the same sample on all ranks, as one block for each row. */
  List<RowBlock> gather(Communicator comm) {
    List<KeyedRow> own = kept.stream().sorted(Comparator.comparingDouble(KeyedRow::key)).toList();
    double largestKey =
        comm.allGatherV(Tensor.of(own.stream().mapToDouble(KeyedRow::key).toArray())).stream()
            .flatMapToDouble(keys -> DoubleStream.of(keys.toDoubleArray()))
            .sorted()
            .limit(size)
            .max()
            .orElse(0);
    List<RowBlock> drawn = new ArrayList<>();
    own.stream().filter(entry -> entry.key <= largestKey).forEach(entry -> drawn.add(entry.row));
    return comm.allGatherObjects(drawn).stream().flatMap(List::stream).toList();
  }
}
