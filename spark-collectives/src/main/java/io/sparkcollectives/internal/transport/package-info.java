// May import: api, spi, internal.memory, internal.util.

/** Bytes between two ranks: TCP, TLS and shared memory. */
package io.sparkcollectives.internal.transport;
