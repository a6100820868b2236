package io.sparkcollectives.ml;

import io.sparkcollectives.ml.internal.fit.ArrayFeatures;
import io.sparkcollectives.ml.internal.fit.Grid;
import io.sparkcollectives.ml.internal.fit.Stock;
import io.sparkcollectives.ml.internal.fit.StockWriter;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;

/**
 * MLlib's k-means, with the seeding and all iterations in one gang. A seed draws other first
 * centres than in MLlib.
 */
public class KMeans extends org.apache.spark.ml.clustering.KMeans {
  private static final long serialVersionUID = 1;

  private final IntParam ranks = Stock.ranks(this);

  public KMeans() {
    this(Identifiable.randomUID("kmeans"));
  }

  public KMeans(String uid) {
    super(uid);
    // MLlib's default is the hash of the class's name.
    setDefault(seed(), (long) org.apache.spark.ml.clustering.KMeans.class.getName().hashCode());
  }

  /** Reads what this class or MLlib's has saved. */
  public static KMeans load(String path) {
    return Stock.converted(org.apache.spark.ml.clustering.KMeans.load(path), KMeans::new);
  }

  /** Saves it as MLlib's class, without {@code ranks}, so that any Spark can load it. */
  @Override
  public MLWriter write() {
    return new StockWriter(Stock.converted(this, org.apache.spark.ml.clustering.KMeans::new));
  }

  @Override
  public StructType transformSchema(StructType schema) {
    return ArrayFeatures.transformSchema(this, schema, super::transformSchema);
  }

  @Override
  public KMeansModel fit(Dataset<?> dataset) {
    return Grid.fit(this, dataset);
  }

  @Override
  public KMeans copy(ParamMap extra) {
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

  public KMeans setRanks(int value) {
    set(ranks, value);
    return this;
  }

  // MLlib's setters give its own class, with which a chain of them in Java could not be assigned.

  @Override
  public KMeans setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public KMeans setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public KMeans setK(int value) {
    super.setK(value);
    return this;
  }

  @Override
  public KMeans setInitMode(String value) {
    super.setInitMode(value);
    return this;
  }

  @Override
  public KMeans setDistanceMeasure(String value) {
    super.setDistanceMeasure(value);
    return this;
  }

  @Override
  public KMeans setInitSteps(int value) {
    super.setInitSteps(value);
    return this;
  }

  @Override
  public KMeans setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public KMeans setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public KMeans setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public KMeans setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public KMeans setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public KMeans setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }
}
