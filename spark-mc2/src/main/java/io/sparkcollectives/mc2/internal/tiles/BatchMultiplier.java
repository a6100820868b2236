package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.blas.Device;
import java.util.function.IntConsumer;

/** Multiplies a batch of rows with the weights of their groups. In a gang, a collective call. */
public interface BatchMultiplier {
  /**
   * Writes each row's result into y, which has room for it.
   *
   * @param meanwhile called with n, does 1/n of some other work while a device or the links are
   *     busy
   */
  void multiply(PackedRows x, ExpertChoices choices, PackedRows y, IntConsumer meanwhile);

  Device.Hardware kind();
}
