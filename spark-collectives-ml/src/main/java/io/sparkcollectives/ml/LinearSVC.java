package io.sparkcollectives.ml;

import io.sparkcollectives.ml.internal.fit.ArrayFeatures;
import io.sparkcollectives.ml.internal.fit.Grid;
import io.sparkcollectives.ml.internal.fit.Stock;
import io.sparkcollectives.ml.internal.fit.StockWriter;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;

/** MLlib's linear support vector classifier, with all iterations in one gang. */
public class LinearSVC extends org.apache.spark.ml.classification.LinearSVC {
  private static final long serialVersionUID = 1;

  private final IntParam ranks = Stock.ranks(this);

  public LinearSVC() {
    this(Identifiable.randomUID("linearsvc"));
  }

  public LinearSVC(String uid) {
    super(uid);
  }

  /** Reads what this class or MLlib's has saved. */
  public static LinearSVC load(String path) {
    return Stock.converted(org.apache.spark.ml.classification.LinearSVC.load(path), LinearSVC::new);
  }

  /** Saves it as MLlib's class, without {@code ranks}, so that any Spark can load it. */
  @Override
  public MLWriter write() {
    return new StockWriter(
        Stock.converted(this, org.apache.spark.ml.classification.LinearSVC::new));
  }

  @Override
  public StructType transformSchema(StructType schema) {
    return ArrayFeatures.transformSchema(this, schema, super::transformSchema);
  }

  @Override
  public LinearSVCModel fit(Dataset<?> dataset) {
    return Grid.fit(this, dataset);
  }

  @Override
  public LinearSVC copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  /**
   * The tasks that train together; by default one for each partition, up to the cluster's slots.
   */
  public IntParam ranks() {
    return ranks;
  }

  public int getRanks() {
    return (Integer) getOrDefault(ranks);
  }

  public LinearSVC setRanks(int value) {
    set(ranks, value);
    return this;
  }

  // MLlib's setters give its own class, with which a chain of them in Java could not be assigned.

  @Override
  public LinearSVC setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public LinearSVC setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public LinearSVC setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public LinearSVC setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }

  @Override
  public LinearSVC setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public LinearSVC setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public LinearSVC setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public LinearSVC setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public LinearSVC setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public LinearSVC setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public LinearSVC setThreshold(double value) {
    super.setThreshold(value);
    return this;
  }

  @Override
  public LinearSVC setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public LinearSVC setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }
}
