/** {@code Mc2.gramian} and {@code Mc2.covariance}: XᵀX of a vector column. */
package io.sparkcollectives.mc2.internal.gramian;
