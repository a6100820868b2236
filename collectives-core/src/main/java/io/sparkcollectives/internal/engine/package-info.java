/** Runs schedules in segments, with headers and deadlines, and completes futures. */
package io.sparkcollectives.internal.engine;
