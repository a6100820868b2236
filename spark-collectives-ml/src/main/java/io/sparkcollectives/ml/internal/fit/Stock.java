package io.sparkcollectives.ml.internal.fit;

import java.util.function.Function;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;

/** What lies between one of our estimators and MLlib's class of the same name. */
public final class Stock {
  static final String RANKS = "ranks";

  private Stock() {}

  /** The one param that MLlib lacks. */
  public static IntParam ranks(Params owner) {
    return new IntParam(
        owner,
        RANKS,
        "the tasks that train together (>= 1); by default one for each partition, up to the cluster's slots",
        ParamValidators.gtEq(1));
  }

  /** 0 if it is not set. */
  public static int ranksOf(Params owner) {
    Param<Object> ranks = owner.getParam(RANKS);
    return owner.isDefined(ranks) ? (Integer) owner.getOrDefault(ranks) : 0;
  }

  /** A new estimator with the uid of another, and those of its params that it knows. */
  public static <E extends Params> E converted(Params given, Function<String, E> withUid) {
    return given.copyValues(withUid.apply(given.uid()), ParamMap.empty());
  }
}
