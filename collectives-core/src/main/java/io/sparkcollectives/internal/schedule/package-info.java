/** The algorithms, as pure functions from rank and size to steps, and the table of AUTO. */
package io.sparkcollectives.internal.schedule;
