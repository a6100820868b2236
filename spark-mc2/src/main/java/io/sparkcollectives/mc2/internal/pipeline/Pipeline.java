package io.sparkcollectives.mc2.internal.pipeline;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;

/** One operator's stages on one rank. Making it is a collective call. */
public abstract class Pipeline implements AutoCloseable {
  final Workspace space;

  Pipeline(Communicator all, ElementType type) {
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
