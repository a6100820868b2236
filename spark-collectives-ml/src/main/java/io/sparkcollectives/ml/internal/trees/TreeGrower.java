package io.sparkcollectives.ml.internal.trees;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.mllib.Tree;
import io.sparkcollectives.ml.internal.rows.MlSettings;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.trees.HistogramExchange.OwnHistograms;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Grows one tree at a time on the rows of all ranks, level by level. For a level the ranks sum the
 * nodes' histograms, each searches its own columns, and all agree on the splits. Then they part
 * their rows, and sum the children's statistics.
 */
final class TreeGrower {
  /**
   * A child with a smaller share of what was last counted would lose too many digits in a
   * subtraction.
   */
  private static final double LEAST_DERIVED_SHARE = 1e-4;

  private final Communicator comm;
  private final BinnedRows rows;
  private final TreeParams params;
  private final String label;
  private final int classes;
  private final int sumsPerNode;
  private final int width;
  private final int featuresPerNode;
  private final BinSums shape;
  private final ColumnSet allColumns;
  private final HistogramExchange exchange;
  private final SplitSearch search;
  private final long budget;

  /** How many nodes of a level keep their histograms for their children. */
  private final long mostKept;

  /** A node of the level that is being searched. */
  private static final class OpenNode {
    final int id;
    final boolean isSearched;
    ColumnSet columns;

    /** The sibling whose histograms are the parent's less these. */
    @Nullable OpenNode derived;

    /**
     * Its own once it has been searched, if it keeps them; before that, a derived node has its
     * parent's.
     */
    @Nullable OwnHistograms histograms;

    /** Its share of the magnitudes of the nearest node above it that was counted. */
    double share = 1;

    boolean isDerived;
    @Nullable Candidate best;

    OpenNode(int id, boolean isSearched, ColumnSet columns) {
      this.id = id;
      this.isSearched = isSearched;
      this.columns = columns;
    }
  }

  /** {@code classes} is 0 for regression. */
  TreeGrower(Rows input, BinnedRows rows, TreeParams params, int classes, int featuresPerNode) {
    this.comm = input.comm();
    this.rows = rows;
    this.params = params;
    this.label = input.columns().label();
    this.classes = classes;
    this.sumsPerNode = (classes == 0 ? 3 : classes) + 1;
    this.width = input.width();
    this.featuresPerNode = featuresPerNode;
    this.allColumns = ColumnSet.all(rows.binning);
    this.shape = new BinSums(classes, input.totals().isWeighted());
    this.exchange = new HistogramExchange(comm, rows, shape);
    this.search = new SplitSearch(input, params, rows.binning, shape);
    this.budget =
        Math.min(params.maxHistogramBytes(), Rank.of(comm).settings().get(MlSettings.TREE_BYTES));

    long columnValues = (long) shape.lanes() * rows.binning.mostBins();
    long nodeValues =
        Math.min((long) shape.lanes() * allColumns.bins(), featuresPerNode * columnValues);
    require(
        nodeValues < Integer.MAX_VALUE - 8,
        "A node's histograms have %,d numbers; expected under 2^31. Lower maxBins or featureSubsetStrategy.",
        nodeValues);
    input.reserveHeap(4.0 * nodeValues, "The histograms of one node");
    this.mostKept =
        featuresPerNode < width
            ? 0
            : budget / Double.BYTES / (nodeValues / comm.size() + columnValues);
  }

  /**
   * A collective call. Afterwards each block still tells which of its rows each node has.
   *
   * @param number the tree's, which seeds its subsets of features
   * @param bagger sets a block's copies, and its targets if it has its own
   */
  Tree grow(int number, Consumer<TreeBlock> bagger) {
    Tree tree = new Tree(sumsPerNode);
    double[] sums = new double[sumsPerNode];
    rows.update(
        block -> {
          bagger.accept(block);
          block.plantRoot();
          block.addSums(0, classes, sums, 0);
        });
    comm.allReduce(Tensor.of(sums), ReduceOp.SUM);
    require(
        Arrays.stream(sums).allMatch(Double::isFinite),
        "The label column '%s' or the weights are so large that their sums or squares overflow.",
        label);
    tree.addLeaves(sums);

    Supplier<ColumnSet> columns =
        featuresPerNode == width
            ? () -> allColumns
            : new FeatureSubsets(
                    rows.binning,
                    width,
                    featuresPerNode,
                    new SplittableRandom(params.seed() + number).split())
                ::next;
    ChildSums childSums = new ChildSums(comm, rows, shape, tree);
    List<OpenNode> level = List.of(new OpenNode(0, true, allColumns));
    for (int depth = 0; !level.isEmpty(); depth++) {
      search(tree, level, columns, depth + 1 < params.maxDepth() ? mostKept : 0);
      List<OpenNode> parents = split(tree, level, depth < params.maxDepth());
      if (!parents.isEmpty()) {
        childSums.addChildren(
            parents.stream().mapToInt(node -> node.id).toArray(),
            parents.stream().mapToInt(node -> smallerChild(tree, node)).toArray());
      }
      level = depth + 1 < params.maxDepth() ? children(tree, parents) : List.of();
    }
    return tree;
  }

  /**
   * Sets each node's best split. The nodes are counted in batches whose histograms fit the budget.
   */
  private void search(Tree tree, List<OpenNode> level, Supplier<ColumnSet> columns, long mayKeep) {
    List<OpenNode> batch = new ArrayList<>();
    long bytes = 0;
    long seen = 0;
    for (OpenNode node : level) {
      if (!node.isDerived) {
        node.columns = columns.get();
        if (bytes + exchange.bytes(node.columns) > budget && !batch.isEmpty()) {
          seen += searchBatch(tree, batch, mayKeep - seen);
          batch.clear();
          bytes = 0;
        }
        batch.add(node);
        bytes += exchange.bytes(node.columns);
      }
    }
    var unused = searchBatch(tree, batch, mayKeep - seen);
    @Nullable Candidate[] best = level.stream().map(node -> node.best).toArray(Candidate[]::new);
    Candidate.agree(comm, best);
    for (int i = 0; i < best.length; i++) {
      level.get(i).best = best[i];
    }
  }

  /**
   * Gives the number of nodes that it has searched, of which the first {@code mayKeep} keep their
   * histograms.
   */
  private int searchBatch(Tree tree, List<OpenNode> batch, long mayKeep) {
    List<OwnHistograms> counted =
        exchange.sum(
            batch.stream().mapToInt(node -> node.id).toArray(),
            batch.stream().map(node -> node.columns).toList());
    int searched = 0;
    for (int i = 0; i < batch.size(); i++) {
      OpenNode node = batch.get(i);
      if (node.derived != null) {
        OwnHistograms rest = requireNonNull(node.derived.histograms);
        double[] own = counted.get(i).sums();
        for (int at = 0; at < own.length; at++) {
          rest.sums()[at] -= own[at];
        }
        searchNode(tree, node.derived, rest, searched++ < mayKeep);
      }
      if (node.isSearched) {
        searchNode(tree, node, counted.get(i), searched++ < mayKeep);
      }
    }
    return searched;
  }

  private void searchNode(Tree tree, OpenNode node, OwnHistograms histograms, boolean keeps) {
    node.best =
        search.best(tree.sums(node.id), node.columns, histograms.positions(), histograms.sums());
    node.histograms = keeps ? histograms : null;
  }

  /** Splits the nodes that gain by it, and gives them. */
  private List<OpenNode> split(Tree tree, List<OpenNode> level, boolean maySplit) {
    List<OpenNode> parents = new ArrayList<>();
    int first = tree.size();
    for (OpenNode node : level) {
      Candidate best = node.best;
      if (best == null && node.isSearched) {
        tree.markWithoutValidSplit(node.id);
      } else if (best != null && best.gain() > 0 && maySplit) {
        int column = node.columns.columns()[best.position()];
        boolean categorical = rows.binning.isCategorical(column);
        tree.split(
            node.id,
            first + 2 * parents.size(),
            rows.binning.feature(column),
            categorical ? 0 : rows.binning.threshold(column, best.bin()),
            categorical ? best.categories() : null,
            best.gain());
        parents.add(node);
      }
    }
    return parents;
  }

  private static int smallerChild(Tree tree, OpenNode parent) {
    return tree.left(parent.id) + (requireNonNull(parent.best).leftIsSmaller() ? 0 : 1);
  }

  /** The next level. Where a parent has kept its histograms, only its smaller child is counted. */
  private List<OpenNode> children(Tree tree, List<OpenNode> parents) {
    List<OpenNode> level = new ArrayList<>();
    for (OpenNode parent : parents) {
      OpenNode smaller = open(tree, smallerChild(tree, parent));
      OpenNode larger = open(tree, 2 * tree.left(parent.id) + 1 - smaller.id);
      double share = parent.share * share(tree.sums(larger.id), tree.sums(parent.id));
      if (parent.histograms != null && larger.isSearched && share >= LEAST_DERIVED_SHARE) {
        smaller.derived = larger;
        larger.isDerived = true;
        larger.histograms = parent.histograms;
        larger.share = share;
      }
      if (smaller.isSearched || larger.isDerived) {
        level.add(smaller);
      }
      if (larger.isSearched) {
        level.add(larger);
      }
    }
    return level;
  }

  /** A pure node is not searched. */
  private OpenNode open(Tree tree, int id) {
    return new OpenNode(
        id, Math.abs(params.impurity().of(tree.sums(id))) >= Math.ulp(1.0), allColumns);
  }

  /** A child's share of its parent's weight, or about that of Σ|wy| if it is less. */
  private double share(double[] child, double[] parent) {
    double ofWeight = params.impurity().weight(child) / params.impurity().weight(parent);
    return classes > 0 ? ofWeight : Math.min(ofWeight, Math.sqrt(ofWeight * child[2] / parent[2]));
  }
}
