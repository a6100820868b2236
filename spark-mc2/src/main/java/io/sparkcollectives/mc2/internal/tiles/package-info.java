/**
 * The operators' machinery on one rank, without Spark: the loop that overlaps matmuls with
 * transfers, prepared weights, and the routing of rows to experts. A tile is a few rows of a
 * matmul.
 */
package io.sparkcollectives.mc2.internal.tiles;
