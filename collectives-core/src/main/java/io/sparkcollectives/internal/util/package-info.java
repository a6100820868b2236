/** Small helpers that know nothing of tensors: checks, hashes, framing, threads, serialization. */
package io.sparkcollectives.internal.util;
