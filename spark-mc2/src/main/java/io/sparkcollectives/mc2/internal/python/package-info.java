// May import: api, distributed, spi, spi.spark, mc2.distributed, Spark.

/** The one class through which the Python package enters, and its tables of arrays. */
package io.sparkcollectives.mc2.internal.python;
