/** Hashes, threads and serialization that know nothing of the rest. */
package io.sparkcollectives.internal.util;
