/**
 * Runs a Python function on every rank: the rank stays in the JVM, and serves the worker's calls.
 */
package io.sparkcollectives.internal.python;
