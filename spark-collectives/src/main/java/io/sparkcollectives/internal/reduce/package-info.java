/** Reductions of an RDD's items or a DataFrame's column to one vector. */
package io.sparkcollectives.internal.reduce;
