/** A rank's training rows as packed blocks, and the sums and products that pass over them. */
package io.sparkcollectives.ml.internal.rows;
