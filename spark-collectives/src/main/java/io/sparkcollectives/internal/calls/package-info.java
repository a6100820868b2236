// May import: api, spi, internal.control.protocol, internal.control.rank, internal.engine,
// internal.memory, internal.objects, internal.schedule, internal.settings, internal.util.

/**
 * The Communicator and its views. It checks a call's arguments and turns it into work for the
 * engine.
 */
package io.sparkcollectives.internal.calls;
