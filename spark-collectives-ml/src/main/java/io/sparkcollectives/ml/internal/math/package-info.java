/** Dense linear algebra within one rank. */
package io.sparkcollectives.ml.internal.math;
