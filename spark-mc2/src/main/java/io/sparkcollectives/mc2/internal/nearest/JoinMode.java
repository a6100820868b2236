package io.sparkcollectives.mc2.internal.nearest;

/** What happens to a vector that cannot be scored, and whether the result has a score column. */
enum JoinMode {
  /** {@code Mc2.nearest} refuses such a vector, and returns the scores. */
  STRICT,

  /** Spark's inner join skips such a vector, and ranks NaN above all numbers. */
  INNER,

  /** Like INNER, but a query without a match stays in the result, with nulls. */
  OUTER
}
