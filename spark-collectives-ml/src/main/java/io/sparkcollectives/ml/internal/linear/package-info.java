/** Logistic regression, the linear SVC and linear regression, with their optimiser. */
package io.sparkcollectives.ml.internal.linear;
