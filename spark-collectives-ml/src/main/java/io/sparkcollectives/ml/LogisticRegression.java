package io.sparkcollectives.ml;

import io.sparkcollectives.ml.internal.fit.ArrayFeatures;
import io.sparkcollectives.ml.internal.fit.Grid;
import io.sparkcollectives.ml.internal.fit.Stock;
import io.sparkcollectives.ml.internal.fit.StockWriter;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;

/**
 * MLlib's logistic regression, with all iterations in one gang. A fit with bounds is left to MLlib.
 */
public class LogisticRegression extends org.apache.spark.ml.classification.LogisticRegression {
  private static final long serialVersionUID = 1;

  private final IntParam ranks = Stock.ranks(this);

  public LogisticRegression() {
    this(Identifiable.randomUID("logreg"));
  }

  public LogisticRegression(String uid) {
    super(uid);
  }

  /** Reads what this class or MLlib's has saved. */
  public static LogisticRegression load(String path) {
    return Stock.converted(
        org.apache.spark.ml.classification.LogisticRegression.load(path), LogisticRegression::new);
  }

  /** Saves it as MLlib's class, without {@code ranks}, so that any Spark can load it. */
  @Override
  public MLWriter write() {
    return new StockWriter(
        Stock.converted(this, org.apache.spark.ml.classification.LogisticRegression::new));
  }

  @Override
  public StructType transformSchema(StructType schema) {
    return ArrayFeatures.transformSchema(this, schema, super::transformSchema);
  }

  @Override
  public LogisticRegressionModel fit(Dataset<?> dataset) {
    return Grid.leavesToMllib(this)
        ? super.fit(ArrayFeatures.asVectors(this, dataset))
        : Grid.fit(this, dataset);
  }

  @Override
  public LogisticRegression copy(ParamMap extra) {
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

  public LogisticRegression setRanks(int value) {
    set(ranks, value);
    return this;
  }

  // MLlib's setters give its own class, with which a chain of them in Java could not be assigned.

  @Override
  public LogisticRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public LogisticRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public LogisticRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public LogisticRegression setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }

  @Override
  public LogisticRegression setProbabilityCol(String value) {
    super.setProbabilityCol(value);
    return this;
  }

  @Override
  public LogisticRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public LogisticRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public LogisticRegression setElasticNetParam(double value) {
    super.setElasticNetParam(value);
    return this;
  }

  @Override
  public LogisticRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public LogisticRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public LogisticRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public LogisticRegression setFamily(String value) {
    super.setFamily(value);
    return this;
  }

  @Override
  public LogisticRegression setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public LogisticRegression setThreshold(double value) {
    super.setThreshold(value);
    return this;
  }

  @Override
  public LogisticRegression setThresholds(double[] value) {
    super.setThresholds(value);
    return this;
  }

  @Override
  public LogisticRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public LogisticRegression setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public LogisticRegression setLowerBoundsOnCoefficients(Matrix value) {
    super.setLowerBoundsOnCoefficients(value);
    return this;
  }

  @Override
  public LogisticRegression setUpperBoundsOnCoefficients(Matrix value) {
    super.setUpperBoundsOnCoefficients(value);
    return this;
  }

  @Override
  public LogisticRegression setLowerBoundsOnIntercepts(Vector value) {
    super.setLowerBoundsOnIntercepts(value);
    return this;
  }

  @Override
  public LogisticRegression setUpperBoundsOnIntercepts(Vector value) {
    super.setUpperBoundsOnIntercepts(value);
    return this;
  }
}
