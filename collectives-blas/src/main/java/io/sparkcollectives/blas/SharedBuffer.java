package io.sparkcollectives.blas;

import io.sparkcollectives.Span;
import io.sparkcollectives.spi.Rank.SharedMemory;

/** A buffer that the host's other ranks use in place. Only a NATIVE device accepts it. */
public record SharedBuffer(SharedMemory memory) implements Device.Buffer {
  @Override
  public Span span() {
    return memory.span();
  }

  @Override
  public void close() {
    memory.close();
  }
}
