package io.sparkcollectives.internal.engine;

import org.jspecify.annotations.Nullable;

/** Where a gang's launcher keeps its checkpoints: named sequences of parts. */
public interface CheckpointStore {
  /** Whether a later attempt can restore what this one saves. */
  boolean outlivesAttempt();

  /**
   * Adds a part to a draft, which index 0 begins. With its last part the draft replaces the
   * checkpoint of that name. Throws if the part cannot be kept.
   */
  void put(String name, int index, byte[] part, boolean last);

  /** A part of a whole checkpoint; null after the last, or if there is no such checkpoint. */
  byte @Nullable [] get(String name, int index);
}
