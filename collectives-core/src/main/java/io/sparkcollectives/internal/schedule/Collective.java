package io.sparkcollectives.internal.schedule;

/** The kinds of data movement that have schedules. */
public enum Collective {
  ALL_REDUCE,
  REDUCE_SCATTER,
  ALL_GATHER,
  ALL_TO_ALL,
  BROADCAST,
  REDUCE,
  GATHER,
  SCATTER,
  SCAN,
  BARRIER
}
