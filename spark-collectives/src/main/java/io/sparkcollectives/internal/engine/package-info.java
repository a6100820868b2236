// May import: api, spi, internal.control.diagnosis, internal.control.protocol,
// internal.control.rank, internal.memory, internal.schedule, internal.settings,
// internal.transport, internal.util.

/** Runs schedules in segments, with headers and deadlines, and completes futures. */
package io.sparkcollectives.internal.engine;
