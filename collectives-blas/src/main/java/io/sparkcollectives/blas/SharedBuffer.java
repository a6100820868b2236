package io.sparkcollectives.blas;

import io.sparkcollectives.Span;
import io.sparkcollectives.spi.SharedMemory;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Pointer;

/** A buffer for a {@link Device.Kind#NATIVE} device, which a host's other ranks use in place. */
public record SharedBuffer(SharedMemory memory) implements Device.Buffer {
  @Override
  public Span span() {
    return memory.span();
  }

  Pointer at(long element) {
    long bytes = span().type().bytes();
    return new BytePointer(new Pointer(span().buffer()))
        .capacity(span().bytes())
        .position(element * bytes);
  }

  @Override
  public void close() {
    memory.close();
  }
}
