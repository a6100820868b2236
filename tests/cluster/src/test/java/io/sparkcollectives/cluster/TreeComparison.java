package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.List;
import java.util.stream.DoubleStream;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.tree.DecisionTreeModel;
import org.apache.spark.ml.tree.InternalNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.ml.tree.TreeEnsembleModel;
import org.apache.spark.mllib.tree.impurity.VarianceCalculator;
import org.assertj.core.data.Offset;

/**
 * Compares our trees with MLlib's, node for node. Unless it is exact, rounding may decide between
 * splits of equal gain, and then the nodes below are left out.
 */
final class TreeComparison {
  private final boolean exact;
  private int compared;
  private int leftOut;

  /** Whether a tie has sent rows another way, after which boosted trees have other targets. */
  private boolean hasParted;

  TreeComparison(boolean exact) {
    this.exact = exact;
  }

  /** The share of MLlib's nodes that were compared. */
  double coverage() {
    return compared / (double) (compared + leftOut);
  }

  static List<DecisionTreeModel> trees(Model<?> model) {
    return model instanceof TreeEnsembleModel<?> ensemble
        ? List.of(ensemble.trees())
        : List.of((DecisionTreeModel) model);
  }

  void check(Model<?> ours, Model<?> mllib) {
    assertThat(ours).hasSameClassAs(mllib);
    boolean boosted = ours.hasParam("lossType");
    hasParted = false;
    List<DecisionTreeModel> own = trees(ours);
    List<DecisionTreeModel> expected = trees(mllib);
    for (int i = 0; i < Math.min(own.size(), expected.size()); i++) {
      if (boosted && hasParted) {
        leftOut += expected.get(i).numNodes();
      } else {
        check(own.get(i).rootNode(), expected.get(i).rootNode(), "tree " + i + ", node *");
      }
    }
    if (!hasParted && ours instanceof TreeEnsembleModel<?> ensemble) {
      assertThat(ensemble.treeWeights()).isEqualTo(((TreeEnsembleModel<?>) mllib).treeWeights());
    }
  }

  private void check(Node ours, Node mllib, String path) {
    double[] sums = mllib.impurityStats().stats();
    double largest = DoubleStream.of(sums).map(Math::abs).max().orElseThrow();
    Offset<Double> close =
        within(
            exact ? 0 : 1e-9 * Math.max(1, largest / Math.max(1, mllib.impurityStats().count())));
    assertThat(ours.impurityStats().rawCount())
        .as(path)
        .isEqualTo(mllib.impurityStats().rawCount());
    assertThat(ours.impurityStats().stats())
        .as(path)
        .containsExactly(sums, within(exact ? 0 : 1e-9 * Math.max(1, largest)));
    compared++;
    if (exact) {
      assertThat(ours).as(path).hasSameClassAs(mllib);
      assertThat(ours.prediction()).as(path).isEqualTo(mllib.prediction());
      assertThat(ours.impurity()).as(path).isEqualTo(mllib.impurity());
    }
    if (ours instanceof InternalNode own && mllib instanceof InternalNode expected) {
      assertThat(own.gain()).as(path).isCloseTo(expected.gain(), close);
      if (exact) {
        assertThat(own.split()).as(path).isEqualTo(expected.split());
      }
      if (own.split().equals(expected.split())) {
        check(own.leftChild(), expected.leftChild(), path + "L");
        check(own.rightChild(), expected.rightChild(), path + "R");
        return;
      }
      hasParted = true;
    } else if (ours instanceof InternalNode || mllib instanceof InternalNode) {
      InternalNode split = (InternalNode) (ours instanceof InternalNode ? ours : mllib);
      // A tie below, between classes too, can decide whether a classifier's leaves merge.
      if (split.impurityStats() instanceof VarianceCalculator) {
        assertThat(split.gain()).as(path).isCloseTo(0, close);
      }
    }
    leftOut += mllib.numDescendants();
  }
}
