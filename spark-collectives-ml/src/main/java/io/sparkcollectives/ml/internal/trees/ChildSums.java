package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.mllib.Tree;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Parts the rows of a level's nodes, and finds the statistics of their children. Without weights
 * only the smaller child's rows are summed, unless the other would lose digits in the subtraction.
 */
final class ChildSums {
  /**
   * The least share of the last Σy² that was summed, for a child whose sums are what its sibling
   * leaves.
   */
  private static final double LEAST_DERIVED_SHARE = 1e-2;

  private final Communicator comm;
  private final BinnedRows rows;
  private final BinSums shape;
  private final int sumsPerNode;
  private final Tree tree;

  /** For each node, the Σy² of the nearest one on its path whose rows were summed. */
  private double[] summedSquares;

  /** Takes a tree that has only its root. */
  ChildSums(Communicator comm, BinnedRows rows, BinSums shape, Tree tree) {
    this.comm = comm;
    this.rows = rows;
    this.shape = shape;
    this.tree = tree;
    this.sumsPerNode = tree.sums(0).length + 1;
    this.summedSquares = new double[] {shape.classes() == 0 ? tree.sums(0)[2] : 0};
  }

  /**
   * A collective call, which adds the children to the tree.
   *
   * @param parents the nodes that have just been split
   * @param smaller each one's child with fewer rows
   */
  void addChildren(int[] parents, int[] smaller) {
    int first = tree.size();
    double[] sums = new double[2 * parents.length * sumsPerNode];
    rows.update(
        block -> {
          for (int i = 0; i < parents.length; i++) {
            int left = tree.left(parents[i]);
            block.divide(
                parents[i],
                left,
                rows.partition(
                    block, tree, parents[i], block.start(parents[i]), block.end(parents[i])));
            for (int child = left; child <= left + 1; child++) {
              if (child == smaller[i] || shape.weighted()) {
                block.addSums(child, shape.classes(), sums, (child - first) * sumsPerNode);
              }
            }
          }
        });
    comm.allReduce(Tensor.of(sums), ReduceOp.SUM);
    if (!shape.weighted()) {
      sumAgain(deriveLarger(parents, smaller, sums), sums);
    }
    tree.addLeaves(sums);
  }

  /** Fills in the sums of the larger children, and gives those for which that is too inexact. */
  private List<Integer> deriveLarger(int[] parents, int[] smaller, double[] sums) {
    int first = tree.size();
    summedSquares = Arrays.copyOf(summedSquares, first + 2 * parents.length);
    List<Integer> inexact = new ArrayList<>();
    for (int i = 0; i < parents.length; i++) {
      int larger = 2 * tree.left(parents[i]) + 1 - smaller[i];
      int known = (smaller[i] - first) * sumsPerNode;
      int rest = (larger - first) * sumsPerNode;
      double[] whole = tree.sums(parents[i]);
      for (int at = 0; at < sumsPerNode; at++) {
        sums[rest + at] =
            (at < whole.length ? whole[at] : (double) tree.count(parents[i])) - sums[known + at];
      }
      if (shape.classes() == 0) {
        summedSquares[smaller[i]] = sums[known + 2];
        summedSquares[larger] = summedSquares[parents[i]];
        if (sums[rest + 2] < LEAST_DERIVED_SHARE * summedSquares[larger]) {
          inexact.add(larger);
        }
      }
    }
    return inexact;
  }

  private void sumAgain(List<Integer> nodes, double[] sums) {
    if (nodes.isEmpty()) {
      return;
    }
    double[] exact = new double[nodes.size() * sumsPerNode];
    rows.read(
        block ->
            IntStream.range(0, nodes.size())
                .forEach(i -> block.addSums(nodes.get(i), 0, exact, i * sumsPerNode)));
    comm.allReduce(Tensor.of(exact), ReduceOp.SUM);
    for (int i = 0; i < nodes.size(); i++) {
      System.arraycopy(
          exact, i * sumsPerNode, sums, (nodes.get(i) - tree.size()) * sumsPerNode, sumsPerNode);
      summedSquares[nodes.get(i)] = exact[i * sumsPerNode + 2];
    }
  }
}
