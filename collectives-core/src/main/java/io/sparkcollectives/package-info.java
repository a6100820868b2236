/**
 * Tensors, and the collectives that ranks call on them through a {@link
 * io.sparkcollectives.Communicator}.
 */
package io.sparkcollectives;
