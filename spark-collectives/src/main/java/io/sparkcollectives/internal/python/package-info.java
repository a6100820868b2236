/**
 * The JVM's side of the Python package. In a Python gang each rank stays in the JVM, and serves the
 * calls of a Python worker.
 */
package io.sparkcollectives.internal.python;
