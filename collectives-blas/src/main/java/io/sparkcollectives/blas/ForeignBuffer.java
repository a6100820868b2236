package io.sparkcollectives.blas;

import io.sparkcollectives.Span;

/** Native memory that the device has not allocated. Only a NATIVE device accepts it. */
public record ForeignBuffer(Span span, Runnable release) implements Device.Buffer {
  @Override
  public void close() {
    release.run();
  }
}
