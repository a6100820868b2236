// May import: api, spi, internal.calls, internal.control.diagnosis, internal.control.driver,
// internal.control.protocol, internal.control.rank, internal.engine, internal.objects,
// internal.settings, internal.util.

/** Launches a gang as threads of this JVM. */
package io.sparkcollectives.internal.threads;
