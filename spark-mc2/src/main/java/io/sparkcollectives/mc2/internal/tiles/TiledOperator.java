package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.OperatorSpec;
import java.util.List;

/** The base of an operator's tile stages on one rank. Constructing one is a collective call. */
public abstract class TiledOperator implements AutoCloseable {
  public final Communicator comm;
  public final Workspace space;

  protected TiledOperator(Communicator comm, ElementType type) {
    this.comm = comm;
    this.space = new Workspace(comm, type);
  }

  /** Prepares the layers for tiles; or none, if the device takes over the whole operator. */
  protected final List<PreparedLayer> prepare(OperatorSpec operator) {
    return space.offer(operator)
        ? List.of()
        : operator.layers().stream().map(space::prepare).toList();
  }

  public final void checkOpen() {
    space.checkOpen();
  }

  @Override
  public void close() {
    space.close();
  }
}
