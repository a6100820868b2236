package io.sparkcollectives.ml.internal.mllib;

import java.util.BitSet;
import java.util.stream.IntStream;
import org.apache.spark.ml.classification.BinaryRandomForestClassificationTrainingSummaryImpl;
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.classification.DecisionTreeClassifier;
import org.apache.spark.ml.classification.GBTClassificationModel;
import org.apache.spark.ml.classification.GBTClassifier;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.classification.RandomForestClassificationTrainingSummaryImpl;
import org.apache.spark.ml.classification.RandomForestClassifier;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.regression.DecisionTreeRegressionModel;
import org.apache.spark.ml.regression.DecisionTreeRegressor;
import org.apache.spark.ml.regression.GBTRegressionModel;
import org.apache.spark.ml.regression.GBTRegressor;
import org.apache.spark.ml.regression.RandomForestRegressionModel;
import org.apache.spark.ml.regression.RandomForestRegressor;
import org.apache.spark.ml.tree.CategoricalSplit;
import org.apache.spark.ml.tree.ContinuousSplit;
import org.apache.spark.ml.tree.InternalNode;
import org.apache.spark.ml.tree.LeafNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.ml.tree.Split;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.mllib.tree.impurity.EntropyCalculator;
import org.apache.spark.mllib.tree.impurity.GiniCalculator;
import org.apache.spark.mllib.tree.impurity.ImpurityCalculator;
import org.apache.spark.mllib.tree.impurity.VarianceCalculator;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Option;

/** Builds MLlib's six models of trees. */
public final class MllibTrees {
  private final Params estimator;
  private final TreesResult result;
  private final boolean byEntropy;
  private final boolean prunes;

  public MllibTrees(Params estimator, TreesResult result) {
    this.estimator = estimator;
    this.result = result;
    this.byEntropy = MllibParams.value(estimator, "impurity", "").equalsIgnoreCase("entropy");
    this.prunes = MllibParams.value(estimator, "pruneTree", true);
  }

  public DecisionTreeClassificationModel classifier(DecisionTreeClassifier parent) {
    return MllibParams.inherit(parent, classificationTree(parent.uid(), result.trees().get(0)));
  }

  public DecisionTreeRegressionModel regressor(DecisionTreeRegressor parent) {
    return MllibParams.inherit(parent, regressionTree(parent.uid(), result.trees().get(0)));
  }

  /** The model has a summary of the training set {@code data}. */
  public RandomForestClassificationModel classifier(
      RandomForestClassifier parent, Dataset<?> data) {
    DecisionTreeClassificationModel[] trees =
        result.trees().stream()
            .map(tree -> member(classificationTree(Identifiable.randomUID("dtc"), tree)))
            .toArray(DecisionTreeClassificationModel[]::new);
    var model =
        new RandomForestClassificationModel(
            parent.uid(), trees, result.features(), result.classes());
    var scorer = MllibParams.inherit(parent, model).findSummaryModel();
    Dataset<Row> scored = scorer._1().transform(MllibSummaries.withDoubles(data, model));
    String label = model.getLabelCol();
    String weight = MllibSummaries.weightColumn(model, "weightCol");
    double[] history = {0};
    model.setSummary(
        Option.apply(
            result.classes() <= 2
                ? new BinaryRandomForestClassificationTrainingSummaryImpl(
                    scored, scorer._2(), scorer._3(), label, weight, history)
                : new RandomForestClassificationTrainingSummaryImpl(
                    scored, scorer._3(), label, weight, history)));
    return model;
  }

  public RandomForestRegressionModel regressor(RandomForestRegressor parent) {
    return MllibParams.inherit(
        parent,
        new RandomForestRegressionModel(parent.uid(), regressionTrees(), result.features()));
  }

  public GBTClassificationModel classifier(GBTClassifier parent) {
    return MllibParams.inherit(
        parent,
        new GBTClassificationModel(
            parent.uid(), regressionTrees(), weights(parent.getStepSize()), result.features(), 2));
  }

  public GBTRegressionModel regressor(GBTRegressor parent) {
    return MllibParams.inherit(
        parent,
        new GBTRegressionModel(
            parent.uid(), regressionTrees(), weights(parent.getStepSize()), result.features()));
  }

  private double[] weights(double stepSize) {
    return IntStream.range(0, result.trees().size())
        .mapToDouble(i -> i == 0 ? 1 : stepSize)
        .toArray();
  }

  private DecisionTreeRegressionModel[] regressionTrees() {
    return result.trees().stream()
        .map(tree -> member(regressionTree(Identifiable.randomUID("dtr"), tree)))
        .toArray(DecisionTreeRegressionModel[]::new);
  }

  private <M extends Params> M member(M tree) {
    return estimator.copyValues(tree, ParamMap.empty());
  }

  private DecisionTreeClassificationModel classificationTree(String uid, Tree tree) {
    return new DecisionTreeClassificationModel(
        uid, node(tree, 0), result.features(), result.classes());
  }

  private DecisionTreeRegressionModel regressionTree(String uid, Tree tree) {
    return new DecisionTreeRegressionModel(uid, node(tree, 0), result.features());
  }

  private Node node(Tree tree, int node) {
    ImpurityCalculator sums = calculator(tree.sums(node), tree.count(node));
    if (tree.isLeaf(node)) {
      return new LeafNode(
          sums.predict(), tree.isWithoutValidSplit(node) ? -1 : sums.calculate(), sums);
    }
    Node left = node(tree, tree.left(node));
    Node right = node(tree, tree.left(node) + 1);
    if (prunes
        && left instanceof LeafNode
        && right instanceof LeafNode
        && left.prediction() == right.prediction()) {
      return new LeafNode(left.prediction(), sums.calculate(), sums);
    }
    return new InternalNode(
        sums.predict(), sums.calculate(), tree.gain(node), left, right, split(tree, node), sums);
  }

  private ImpurityCalculator calculator(double[] sums, long count) {
    if (result.classes() == 0) {
      return new VarianceCalculator(sums, count);
    }
    return byEntropy ? new EntropyCalculator(sums, count) : new GiniCalculator(sums, count);
  }

  private Split split(Tree tree, int node) {
    int feature = tree.feature(node);
    BitSet left = tree.leftCategories(node);
    return left == null
        ? new ContinuousSplit(feature, tree.threshold(node))
        : new CategoricalSplit(
            feature, left.stream().asDoubleStream().toArray(), result.categories()[feature]);
  }
}
