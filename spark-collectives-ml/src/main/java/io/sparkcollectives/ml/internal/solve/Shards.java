package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.BlockLayout;
import java.util.stream.IntStream;

/**
 * How the ranks share a table with a few values for each feature. A wide one is cut into runs of
 * features. Of a narrow one each rank has all, which saves a call for every dot product.
 */
final class Shards {
  private static final int FEWEST_TO_CUT = 1 << 15;

  private final Communicator comm;
  private final boolean cut;
  private final int[] counts;
  private final int first;
  private final int count;

  Shards(Communicator comm, int features, int perFeature) {
    BlockLayout runs = BlockLayout.even(features, comm.size());
    this.comm = comm;
    this.cut = (long) features * perFeature >= FEWEST_TO_CUT;
    this.counts = IntStream.of(runs.counts()).map(each -> each * perFeature).toArray();
    this.first = cut ? runs.start(comm.rank()) : 0;
    this.count = cut ? runs.count(comm.rank()) : features;
  }

  /** This rank's first feature. */
  int first() {
    return first;
  }

  int count() {
    return count;
  }

  /** Of a value that each rank has computed from its features. */
  double sum(double own) {
    return cut ? comm.sum(own) : own;
  }

  void sum(double[] own) {
    if (cut) {
      comm.allReduce(Tensor.of(own), ReduceOp.SUM);
    }
  }

  /** Completes a whole table, in which this rank has filled in its own features. */
  void gather(double[] table) {
    if (cut) {
      int start = IntStream.of(counts).limit(comm.rank()).sum();
      comm.allGatherVInto(
          Tensor.of(table).slice(start, start + counts[comm.rank()]), counts, Tensor.of(table));
    }
  }

  /** Sums all ranks' whole tables, and gives this rank its features. */
  void reduce(double[] table, double[] own) {
    if (cut) {
      comm.reduceScatterInto(Tensor.of(table), ReduceOp.SUM, counts, Tensor.of(own));
    } else {
      comm.allReduceInto(Tensor.of(table), ReduceOp.SUM, Tensor.of(own));
    }
  }
}
