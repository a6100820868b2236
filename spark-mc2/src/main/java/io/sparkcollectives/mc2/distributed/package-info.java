/** The fused operators on DataFrames of rows and on RDDs of shards. */
package io.sparkcollectives.mc2.distributed;
