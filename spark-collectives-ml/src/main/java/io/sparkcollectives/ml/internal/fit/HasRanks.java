package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.ml.internal.mllib.MllibWriter;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;

/** The one param that our estimators add to MLlib's. */
public interface HasRanks extends Params {
  /** The param for the number of tasks that train together, which MLlib's class lacks. */
  default IntParam ranks() {
    // Params are equal by owner and name, so the object need not be kept.
    return new IntParam(
        this,
        MllibWriter.RANKS,
        "the tasks that train together (>= 1); by default one for each partition, up to the cluster's slots",
        ParamValidators.gtEq(1));
  }

  /** The value of {@link #ranks}. It throws if none has been set. */
  default int getRanks() {
    return (Integer) getOrDefault(ranks());
  }
}
