/** Summaries of a rank's output, which show whether two attempts of a gang gave the same. */
package io.sparkcollectives.internal.digest;
