/** Finds mismatches, deadlocks and cut links in what the ranks report, and writes timelines. */
package io.sparkcollectives.internal.control.diagnosis;
