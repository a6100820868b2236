package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.ml.internal.mllib.Tree;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Map;

/** The state of a fit of trees: all that a new attempt needs to go on. */
final class Ensemble implements Serializable {
  private static final long serialVersionUID = 1;

  /** A later attempt might sample other rows, so it must not find thresholds of its own. */
  @SuppressWarnings("serial")
  final Map<Integer, double[]> thresholds;

  final ArrayList<Tree> trees = new ArrayList<>();

  // Only for boosting with rows that are held out.
  double validationLoss;
  double bestLoss;
  int bestSize;
  boolean hasStopped;

  Ensemble(Map<Integer, double[]> thresholds) {
    this.thresholds = thresholds;
  }

  /** About how many numbers it holds. */
  long values() {
    return 32L * thresholds.size() + trees.stream().mapToLong(Tree::values).sum();
  }

  String describeLastTree() {
    return "a tree of " + trees.get(trees.size() - 1).size() + " nodes";
  }
}
