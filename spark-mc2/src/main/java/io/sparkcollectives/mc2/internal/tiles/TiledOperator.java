package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.spi.Rank;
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

  /**
   * Whether transfers gain from running beside the matmuls. In shared memory a transfer is only
   * work for the same cores, and a second thread would interrupt the first.
   */
  protected final boolean overlaps() {
    return !Rank.sharesMemory(comm) || space.device().kind() == Device.Hardware.ACCELERATOR;
  }

  /**
   * Runs stages whose transfers block unless the operator {@link #overlaps}.
   *
   * @param elements the size of all tiles' products together
   * @param agree a collective call that must precede the first transfer
   */
  protected final <T> void run(
      List<T> tiles, long elements, List<TileLoop.Stage<T>> stages, Runnable agree) {
    if (overlaps()) {
      agree.run();
      space.run(tiles, stages);
    } else {
      space.runInBatches(tiles, elements, stages, agree);
    }
  }

  public final void checkOpen() {
    space.checkOpen();
  }

  @Override
  public void close() {
    space.close();
  }
}
