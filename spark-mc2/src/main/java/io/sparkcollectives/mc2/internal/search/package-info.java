/**
 * Exact nearest neighbours. A matmul in low precision screens all pairs, and those that its error
 * bound cannot rule out are scored in float64.
 */
package io.sparkcollectives.mc2.internal.search;
