package io.sparkcollectives.internal.spark;

import org.apache.spark.rdd.RDD;

/** An RDD that decides for each attempt of its stage whether that is a barrier stage. */
public abstract class OptionalBarrierRDD<T> extends RDD<T> {
  private static final long serialVersionUID = 1;

  protected OptionalBarrierRDD(RDD<?> parent) {
    super(parent, ScalaInterop.anyTag());
  }

  protected abstract boolean needsAllSlotsAtOnce();

  @Override
  public final boolean isBarrier() {
    return needsAllSlotsAtOnce();
  }
}
