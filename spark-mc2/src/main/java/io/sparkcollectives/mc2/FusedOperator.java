package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.mc2.internal.tiles.Workspace;

/**
 * A prepared operator on one rank. Run it any number of times, on all ranks together, and then
 * close it. 16-bit products are summed in float32 and rounded once, except on Ascend devices.
 */
public abstract class FusedOperator implements AutoCloseable {
  final Communicator comm;
  final ElementType type;
  private final Workspace space;

  FusedOperator(TiledOperator tiles) {
    this.comm = tiles.comm;
    this.type = tiles.space.type;
    this.space = tiles.space;
  }

  /** Names the library that multiplies, such as "oneDNN". */
  public final String engine() {
    return space.engine();
  }

  /** Frees the operator's memory outside the heap. The end of the gang does so too. */
  @Override
  public final void close() {
    space.close();
  }
}
