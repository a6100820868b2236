/**
 * Exact nearest neighbours as a join of two DataFrames. A matmul in low precision screens all
 * pairs, and the pairs that its error bound cannot rule out are scored in float64.
 */
package io.sparkcollectives.mc2.internal.nearest;
