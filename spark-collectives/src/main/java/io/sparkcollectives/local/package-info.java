// May import: api, spi, internal.threads, internal.control.protocol.

/** Ranks as threads of one JVM, for unit tests. */
package io.sparkcollectives.local;
