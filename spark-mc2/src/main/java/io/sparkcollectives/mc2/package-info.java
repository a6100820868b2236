/** Operators that overlap matmul with communication, on one rank's tensors. */
package io.sparkcollectives.mc2;
