package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.blas.Device;
import java.util.function.IntConsumer;

/** Multiplies a batch of rows with the weights of their groups. In a gang, a collective call. */
public interface Products {
  /**
   * Writes each row's result.
   *
   * @param y has room for each row's result
   * @param meanwhile does one of so many parts of other work, while a device or the links are busy
   */
  void multiply(PackedRows x, Choices choices, PackedRows y, IntConsumer meanwhile);

  Device.Kind kind();
}
