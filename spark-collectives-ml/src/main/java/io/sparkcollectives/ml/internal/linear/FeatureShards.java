package io.sparkcollectives.ml.internal.linear;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.BlockLayout;
import java.util.stream.IntStream;

/**
 * Splits a table with a few values for each feature among the ranks, by ranges of features. A small
 * table is copied to every rank instead, which saves a collective call for each dot product.
 */
final class FeatureShards {
  private static final int MIN_SHARDED_VALUES = 1 << 15;

  private final Communicator comm;
  private final boolean sharded;
  private final int[] counts;
  private final int first;
  private final int count;

  FeatureShards(Communicator comm, int features, int perFeature) {
    BlockLayout ranges = BlockLayout.even(features, comm.size());
    this.comm = comm;
    this.sharded = (long) features * perFeature >= MIN_SHARDED_VALUES;
    this.counts = IntStream.of(ranges.counts()).map(each -> each * perFeature).toArray();
    this.first = sharded ? ranges.start(comm.rank()) : 0;
    this.count = sharded ? ranges.count(comm.rank()) : features;
  }

  /** This rank's first feature. */
  int first() {
    return first;
  }

  /** The number of features that this rank has. */
  int count() {
    return count;
  }

  /** Sums a value that each rank has computed from its own features. */
  double sum(double own) {
    return sharded ? comm.sum(own) : own;
  }

  void sum(double[] own) {
    if (sharded) {
      comm.allReduce(Tensor.of(own), ReduceOp.SUM);
    }
  }

  /** Fills in the other ranks' features, in a whole table that has this rank's. */
  void gather(double[] table) {
    if (sharded) {
      int start = IntStream.of(counts).limit(comm.rank()).sum();
      comm.allGatherVInto(
          Tensor.of(table).slice(start, start + counts[comm.rank()]), counts, Tensor.of(table));
    }
  }

  /** Sums the whole tables of all ranks, and writes this rank's features to {@code own}. */
  void reduce(double[] table, double[] own) {
    if (sharded) {
      comm.reduceScatterInto(Tensor.of(table), ReduceOp.SUM, counts, Tensor.of(own));
    } else {
      comm.allReduceInto(Tensor.of(table), ReduceOp.SUM, Tensor.of(own));
    }
  }
}
