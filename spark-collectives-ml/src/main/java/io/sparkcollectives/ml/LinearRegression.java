package io.sparkcollectives.ml;

import io.sparkcollectives.ml.internal.fit.ArrayFeatures;
import io.sparkcollectives.ml.internal.fit.Grid;
import io.sparkcollectives.ml.internal.fit.Stock;
import io.sparkcollectives.ml.internal.fit.StockWriter;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;

/** MLlib's linear regression, trained in one gang. The Huber loss is left to MLlib. */
public class LinearRegression extends org.apache.spark.ml.regression.LinearRegression {
  private static final long serialVersionUID = 1;

  private final IntParam ranks = Stock.ranks(this);

  public LinearRegression() {
    this(Identifiable.randomUID("linReg"));
  }

  public LinearRegression(String uid) {
    super(uid);
  }

  /** Reads what this class or MLlib's has saved. */
  public static LinearRegression load(String path) {
    return Stock.converted(
        org.apache.spark.ml.regression.LinearRegression.load(path), LinearRegression::new);
  }

  /** Saves it as MLlib's class, without {@code ranks}, so that any Spark can load it. */
  @Override
  public MLWriter write() {
    return new StockWriter(
        Stock.converted(this, org.apache.spark.ml.regression.LinearRegression::new));
  }

  @Override
  public StructType transformSchema(StructType schema) {
    return ArrayFeatures.transformSchema(this, schema, super::transformSchema);
  }

  @Override
  public LinearRegressionModel fit(Dataset<?> dataset) {
    return Grid.leavesToMllib(this)
        ? super.fit(ArrayFeatures.asVectors(this, dataset))
        : Grid.fit(this, dataset);
  }

  @Override
  public LinearRegression copy(ParamMap extra) {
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

  public LinearRegression setRanks(int value) {
    set(ranks, value);
    return this;
  }

  // MLlib's setters give its own class, with which a chain of them in Java could not be assigned.

  @Override
  public LinearRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public LinearRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public LinearRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public LinearRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public LinearRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public LinearRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public LinearRegression setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public LinearRegression setElasticNetParam(double value) {
    super.setElasticNetParam(value);
    return this;
  }

  @Override
  public LinearRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public LinearRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public LinearRegression setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public LinearRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public LinearRegression setLoss(String value) {
    super.setLoss(value);
    return this;
  }

  @Override
  public LinearRegression setEpsilon(double value) {
    super.setEpsilon(value);
    return this;
  }

  @Override
  public LinearRegression setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }
}
