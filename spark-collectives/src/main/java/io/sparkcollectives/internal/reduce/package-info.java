// May import: api, spi, spi.spark, internal.control.protocol, internal.gang, internal.memory,
// internal.placement, internal.spark, internal.util, Spark.

/** Reductions of an RDD's items or a DataFrame's column to one vector. */
package io.sparkcollectives.internal.reduce;
