// May import: api, spi, spi.spark, mc2, mc2.internal.checkpoint, mc2.internal.device,
// mc2.internal.settings, mc2.internal.tiles, Spark.

/** Turns DataFrames into the ranks' shards and batches, and results back into rows. */
package io.sparkcollectives.mc2.internal.frame;
