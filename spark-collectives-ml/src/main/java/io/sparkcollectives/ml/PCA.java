package io.sparkcollectives.ml;

import io.sparkcollectives.ml.internal.fit.ArrayFeatures;
import io.sparkcollectives.ml.internal.fit.Grid;
import io.sparkcollectives.ml.internal.fit.Stock;
import io.sparkcollectives.ml.internal.fit.StockWriter;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;

/** MLlib's principal components, computed in one gang. Each one's largest entry is positive. */
public class PCA extends org.apache.spark.ml.feature.PCA {
  private static final long serialVersionUID = 1;

  private final IntParam ranks = Stock.ranks(this);

  public PCA() {
    this(Identifiable.randomUID("pca"));
  }

  public PCA(String uid) {
    super(uid);
  }

  /** Reads what this class or MLlib's has saved. */
  public static PCA load(String path) {
    return Stock.converted(org.apache.spark.ml.feature.PCA.load(path), PCA::new);
  }

  /** Saves it as MLlib's class, without {@code ranks}, so that any Spark can load it. */
  @Override
  public MLWriter write() {
    return new StockWriter(Stock.converted(this, org.apache.spark.ml.feature.PCA::new));
  }

  @Override
  public StructType transformSchema(StructType schema) {
    return ArrayFeatures.transformSchema(this, schema, super::transformSchema);
  }

  @Override
  public PCAModel fit(Dataset<?> dataset) {
    return Grid.fit(this, dataset);
  }

  @Override
  public PCA copy(ParamMap extra) {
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

  public PCA setRanks(int value) {
    set(ranks, value);
    return this;
  }

  // MLlib's setters give its own class, with which a chain of them in Java could not be assigned.

  @Override
  public PCA setInputCol(String value) {
    super.setInputCol(value);
    return this;
  }

  @Override
  public PCA setOutputCol(String value) {
    super.setOutputCol(value);
    return this;
  }

  @Override
  public PCA setK(int value) {
    super.setK(value);
    return this;
  }
}
