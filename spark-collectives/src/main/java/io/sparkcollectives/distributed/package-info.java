/** Collectives on RDDs and DataFrames, and tensors from and to Breeze and MLlib. */
package io.sparkcollectives.distributed;
