package io.sparkcollectives.spi;

import io.sparkcollectives.Span;

/** Shared memory that an operator frees itself, and so must never show to a user. */
public interface SharedMemory extends AutoCloseable {
  /** The elements. Touching them after {@link #close} crashes the JVM. */
  Span span();

  /** Frees the memory. No call that uses it may be pending. */
  @Override
  void close();
}
