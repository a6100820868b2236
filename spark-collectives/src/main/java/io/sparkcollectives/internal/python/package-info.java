// May import: api, spi, spi.spark, internal.calls, internal.control.protocol,
// internal.control.rank, internal.engine, internal.gang, internal.memory,
// internal.placement, internal.settings,
// internal.spark, internal.spark.plan, internal.util, Spark.

/**
 * Runs a Python function on every rank: the rank stays in the JVM, and serves the worker's calls.
 */
package io.sparkcollectives.internal.python;
