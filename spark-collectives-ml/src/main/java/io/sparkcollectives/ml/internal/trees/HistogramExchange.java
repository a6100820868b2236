package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.BlockLayout;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Counts the histograms of some nodes, and sums them over the ranks in one reduce-scatter. Each
 * rank gets the sums of its own columns of each node.
 */
final class HistogramExchange {
  private final Communicator comm;
  private final BinnedRows rows;
  private final HistogramCounter counter;
  private final int lanes;
  private double[] sent = {};
  private double[] summed = {};

  /**
   * A rank's share of a node's histograms.
   *
   * @param positions those of its columns in the node's set
   */
  record OwnHistograms(int[] positions, double[] sums) {}

  HistogramExchange(Communicator comm, BinnedRows rows, BinSums shape) {
    this.comm = comm;
    this.rows = rows;
    this.counter = new HistogramCounter(rows.layout, shape);
    this.lanes = shape.lanes();
  }

  /** The size of a node's histograms. */
  long bytes(ColumnSet columns) {
    return (long) Double.BYTES * lanes * columns.bins();
  }

  /** A collective call. {@code columns} has a set for each of the nodes. */
  List<OwnHistograms> sum(int[] nodes, List<ColumnSet> columns) {
    int[] counts = new int[comm.size()];
    int[][] owners = new int[nodes.length][];
    for (int n = 0; n < nodes.length; n++) {
      owners[n] = owners(nodes[n], columns.get(n));
      for (int i = 0; i < owners[n].length; i++) {
        counts[owners[n][i]] += lanes * columns.get(n).bins(i);
      }
    }
    BlockLayout sections = BlockLayout.of(counts);
    sent = sent.length < sections.total() ? new double[sections.total()] : sent;
    Arrays.fill(sent, 0, sections.total(), 0);

    int[] next = IntStream.range(0, comm.size()).map(sections::start).toArray();
    HistogramCounter.Destination[] targets = new HistogramCounter.Destination[nodes.length];
    for (int n = 0; n < nodes.length; n++) {
      int[] places = new int[owners[n].length];
      for (int i = 0; i < places.length; i++) {
        places[i] = next[owners[n][i]];
        next[owners[n][i]] += lanes * columns.get(n).bins(i);
      }
      targets[n] = new HistogramCounter.Destination(columns.get(n), places, sent);
    }
    rows.read(
        block -> {
          for (int n = 0; n < nodes.length; n++) {
            counter.add(block, nodes[n], targets[n]);
          }
        });

    int own = counts[comm.rank()];
    summed = summed.length < own ? new double[own] : summed;
    comm.reduceScatterInto(
        Tensor.of(sent).slice(0, sections.total()),
        ReduceOp.SUM,
        counts,
        Tensor.of(summed).slice(0, own));
    DoubleBuffer received = DoubleBuffer.wrap(summed);
    List<OwnHistograms> shares = new ArrayList<>();
    for (int n = 0; n < nodes.length; n++) {
      shares.add(takeShare(columns.get(n), owners[n], received));
    }
    return shares;
  }

  /**
   * Deals columns to ranks by their bins. With all columns a rank always gets the same, so that it
   * can subtract histograms. Subsets start at another rank for each node, as they may be few.
   */
  private int[] owners(int node, ColumnSet columns) {
    int[] owners = new int[columns.size()];
    long first = columns.isAll() ? 0 : node;
    Arrays.setAll(
        owners,
        i ->
            (int)
                ((first + (long) columns.starts()[i] * comm.size() / columns.bins())
                    % comm.size()));
    return owners;
  }

  private OwnHistograms takeShare(ColumnSet columns, int[] owners, DoubleBuffer received) {
    int[] positions = new int[owners.length];
    int count = 0;
    int bins = 0;
    for (int i = 0; i < owners.length; i++) {
      if (owners[i] == comm.rank()) {
        positions[count++] = i;
        bins += columns.bins(i);
      }
    }
    double[] sums = new double[lanes * bins];
    received.get(sums);
    return new OwnHistograms(Arrays.copyOf(positions, count), sums);
  }
}
