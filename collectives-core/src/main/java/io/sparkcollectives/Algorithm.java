package io.sparkcollectives;

/** How a collective moves its data. {@link Communicator#using(Algorithm)} forces one. */
public enum Algorithm {
  /** The default. Chooses by the call, the number of ranks, the data's size and the reducer. */
  AUTO,
  /** For allReduce, reduceScatter and allGather. Needs a commutative reducer. */
  RING,
  /** For allReduce, reduceScatter and reduce. */
  RECURSIVE_HALVING,
  /** For allReduce, allGather and scan. */
  RECURSIVE_DOUBLING,
  /** For allGather, allToAll and barrier. */
  BRUCK,
  /** For allReduce: every rank gathers all inputs and reduces them itself. */
  ALL_GATHER,
  /** Träff's schedule, for allReduce and reduceScatter. Needs a commutative reducer. */
  CIRCULANT,
  /** For allToAll, gather and scatter: every block goes straight to its destination. */
  PAIRWISE,
  /** A binomial tree, for broadcast, reduce, gather and scatter. */
  TREE,
  /** For broadcast: a scatter, then a ring allGather. */
  SCATTER_ALL_GATHER
}
