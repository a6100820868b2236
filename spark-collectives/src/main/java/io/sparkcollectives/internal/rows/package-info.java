/** Reads and writes the rows of DataFrames in Catalyst's own form, so that nothing is boxed. */
package io.sparkcollectives.internal.rows;
