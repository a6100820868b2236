/**
 * A tensor's storage, its conversions and its reduction loops. Tensor is built on this package,
 * which in turn needs ElementType, ReduceOp and, for a user's reducer, Tensor. That cycle must
 * stay, because those are released in one package.
 */
package io.sparkcollectives.internal.memory;
