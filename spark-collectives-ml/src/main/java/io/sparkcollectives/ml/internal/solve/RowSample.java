package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.rows.Block;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;

/** Draws rows of all ranks without replacement, in one pass (Efraimidis and Spirakis, 2006). */
final class RowSample {
  private record Entry(double key, Block row) {}

  private final int size;
  private final SplittableRandom random;
  private final PriorityQueue<Entry> kept =
      new PriorityQueue<>(Comparator.comparingDouble(Entry::key).reversed());

  RowSample(int size, SplittableRandom random) {
    this.size = size;
    this.random = random;
  }

  void offer(Block block, int row, double odds) {
    double key = random.nextExponential() / odds;
    if (Double.isFinite(key) && (kept.size() < size || key < kept.element().key)) {
      kept.add(new Entry(key, block.row(row, 1)));
      if (kept.size() > size) {
        kept.remove();
      }
    }
  }

  /** A collective call. Gives all ranks the same blocks of one row. */
  List<Block> gather(Communicator comm) {
    List<Entry> own = kept.stream().sorted(Comparator.comparingDouble(Entry::key)).toList();
    double last =
        comm.allGatherV(Tensor.of(own.stream().mapToDouble(Entry::key).toArray())).stream()
            .flatMapToDouble(keys -> DoubleStream.of(keys.toDoubleArray()))
            .sorted()
            .limit(size)
            .max()
            .orElse(0);
    List<Block> drawn = new ArrayList<>();
    own.stream().filter(entry -> entry.key <= last).forEach(entry -> drawn.add(entry.row));
    return comm.allGatherObjects(drawn).stream().flatMap(List::stream).toList();
  }
}
