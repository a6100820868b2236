package io.sparkcollectives.blas;

/**
 * Holds memory or threads of a device. Closing it throws nothing, as an earlier failure matters
 * more.
 */
public interface DeviceResource extends AutoCloseable {
  @Override
  void close();
}
