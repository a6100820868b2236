/** Arithmetic on tensors' memory: the reducers' loops, strided copies, and the heap's budget. */
package io.sparkcollectives.internal.memory;
