package io.sparkcollectives.internal.engine;

/** The calls, as headers number them and as messages name them. */
public enum Operation {
  ALL_REDUCE("allReduce"),
  ALL_REDUCE_SPARSE("allReduceSparse"),
  ALL_REDUCE_OBJECT("allReduceObject"),
  REDUCE_SCATTER("reduceScatter"),
  ALL_GATHER("allGather"),
  ALL_GATHER_V("allGatherV"),
  ALL_GATHER_OBJECTS("allGatherObjects"),
  ALL_TO_ALL("allToAll"),
  ALL_TO_ALL_V("allToAllV"),
  BROADCAST("broadcast"),
  BROADCAST_OBJECT("broadcastObject"),
  REDUCE("reduce"),
  GATHER("gather"),
  GATHER_OBJECTS("gatherObjects"),
  SCATTER("scatter"),
  SCAN("scan"),
  BARRIER("barrier"),
  SPLIT("split"),
  /** A send on one end, a receive on the other. */
  TRANSFER("transfer");

  private final String label;

  Operation(String label) {
    this.label = label;
  }

  public String label() {
    return label;
  }
}
