/** Turns DataFrames into the ranks' shards and batches, and results back into rows. */
package io.sparkcollectives.mc2.internal.frame;
