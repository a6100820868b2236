/**
 * Alternating least squares. Users and items are the two <i>sides</i>. Each rank owns some ids of
 * both, with their ratings and their factors.
 */
package io.sparkcollectives.ml.internal.als;
