// May import: api, spi, spi.spark, internal.gang, internal.memory, internal.placement,
// internal.reduce, internal.spark, Spark.

/** Collectives on RDDs and DataFrames, and tensors from and to Breeze and MLlib. */
package io.sparkcollectives.distributed;
