package io.sparkcollectives.internal.engine;

import com.google.common.base.CaseFormat;

/** The kinds of call. Headers carry the ordinal, and error messages the label. */
public enum CallKind {
  ALL_REDUCE,
  ALL_REDUCE_SPARSE,
  ALL_REDUCE_OBJECT,
  REDUCE_SCATTER,
  ALL_GATHER,
  ALL_GATHER_V,
  ALL_GATHER_OBJECTS,
  ALL_TO_ALL,
  ALL_TO_ALL_V,
  BROADCAST,
  BROADCAST_OBJECT,
  REDUCE,
  GATHER,
  GATHER_OBJECTS,
  SCATTER,
  SCAN,
  BARRIER,
  SPLIT,
  CHECKPOINT,
  RESTORE,
  /** A send on one end, a receive on the other. */
  TRANSFER;

  private final String label = CaseFormat.UPPER_UNDERSCORE.to(CaseFormat.LOWER_CAMEL, name());

  public String label() {
    return label;
  }
}
