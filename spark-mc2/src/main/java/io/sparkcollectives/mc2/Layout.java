package io.sparkcollectives.mc2;

/** Where a DataFrame operator keeps its weights. */
public enum Layout {
  /** The first of the other layouts that fits in memory. Never REPLICATED if ranks are given. */
  AUTO,

  /** Each executor holds all weights once, for all its tasks. Rows stay where they are. */
  REPLICATED,

  /**
   * Each rank of a gang holds its own groups, and a large group is split over as few ranks as it
   * needs. A row's vector goes to its group and back.
   */
  BY_GROUP,

  /** Each rank of a gang holds some rows of every weight, and gets the matching part of each x. */
  SPLIT
}
