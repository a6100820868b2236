package io.sparkcollectives.mc2;

import io.sparkcollectives.mc2.internal.tiles.TiledOperator;

/**
 * A prepared operator: run it many times, and close it. 16-bit products are summed in float32 and
 * rounded once, except on Ascend devices.
 */
public abstract class FusedOperator implements AutoCloseable {
  FusedOperator() {}

  abstract TiledOperator tiles();

  /** The library that multiplies, such as "oneDNN". */
  public final String engine() {
    return tiles().engine();
  }

  /** Frees the memory outside the heap. The end of the gang does so too. */
  @Override
  public final void close() {
    tiles().close();
  }
}
