/** The algorithms, as pure functions from rank and size to steps, and AUTO's selection table. */
package io.sparkcollectives.internal.schedule;
