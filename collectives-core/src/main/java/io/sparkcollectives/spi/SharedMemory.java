package io.sparkcollectives.spi;

import io.sparkcollectives.Span;

/** The memory of an allocated tensor, which an operator frees itself and never shows to a user. */
public interface SharedMemory extends AutoCloseable {
  /** Touching it after {@link #close} crashes the JVM. */
  Span span();

  /** No call on the memory may be pending. */
  @Override
  void close();
}
