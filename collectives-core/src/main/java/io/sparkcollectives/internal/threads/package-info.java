/** Launches a gang as threads of this JVM. */
package io.sparkcollectives.internal.threads;
