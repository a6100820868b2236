/** Principal components, by a full decomposition of the covariance or by subspace iteration. */
package io.sparkcollectives.ml.internal.pca;
