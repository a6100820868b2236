package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;

/** One operator's stages on one rank. Making it is a collective call. */
public abstract class TiledOperator implements AutoCloseable {
  final Workspace space;

  TiledOperator(Communicator all, ElementType type) {
    this.space = new Workspace(all, type);
  }

  public final String engine() {
    return space.engine();
  }

  public final void checkOpen() {
    space.checkOpen();
  }

  @Override
  public void close() {
    space.close();
  }
}
