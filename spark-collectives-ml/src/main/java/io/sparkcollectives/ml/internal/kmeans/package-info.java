/** k-means: the choice of initial centres, and Lloyd's iteration. */
package io.sparkcollectives.ml.internal.kmeans;
