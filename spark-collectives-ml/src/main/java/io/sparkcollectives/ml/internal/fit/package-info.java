/**
 * The driver's side of a fit: from MLlib's params to a gang, and from its results to MLlib's
 * models.
 */
package io.sparkcollectives.ml.internal.fit;
