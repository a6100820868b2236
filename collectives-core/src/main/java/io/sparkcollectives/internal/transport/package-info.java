/** Bytes between two ranks: TCP, TLS and shared memory. */
package io.sparkcollectives.internal.transport;
