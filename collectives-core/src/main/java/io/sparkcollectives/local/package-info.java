/** Ranks as threads of one JVM, for unit tests. */
package io.sparkcollectives.local;
