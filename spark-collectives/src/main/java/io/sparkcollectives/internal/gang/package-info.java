// May import: api, spi, spi.spark, internal.calls, internal.control.diagnosis,
// internal.control.driver, internal.control.protocol, internal.control.rank, internal.digest,
// internal.engine,
// internal.memory, internal.objects, internal.placement, internal.settings, internal.spark,
// internal.util, Spark.

/** Launches, retries and cancels gangs as Spark's tasks. */
package io.sparkcollectives.internal.gang;
