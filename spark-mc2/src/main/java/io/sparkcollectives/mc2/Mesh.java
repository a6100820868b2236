package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.spi.Agreement;

/**
 * Ranks in a grid. Rank {@code p * tp + t} has the expert-parallel index p and the tensor-parallel
 * index t.
 */
public final class Mesh {
  private final Communicator all;
  private final Communicator expertGroup;
  private final Communicator tensorGroup;

  private Mesh(Communicator all, int tp) {
    this.all = all;
    this.expertGroup = all.split(all.rank() % tp, all.rank());
    this.tensorGroup = all.split(all.rank() / tp, all.rank());
  }

  /** A collective call. It splits the communicator twice, so make a mesh once and reuse it. */
  public static Mesh of(Communicator comm, int ep, int tp) {
    require(
        Operands.checkMesh(ep, tp) == Checks.present(comm, "comm").size(),
        "A mesh of %d x %d needs %d ranks, but the communicator has %d.",
        ep,
        tp,
        ep * tp,
        comm.size());
    Agreement.check(comm, "Mesh.of(" + ep + ", " + tp + ")");
    return new Mesh(comm, tp);
  }

  public int ep() {
    return expertGroup.size();
  }

  public int tp() {
    return tensorGroup.size();
  }

  public Communicator communicator() {
    return all;
  }

  /** The ep ranks that share this rank's t. Its rank there is p. */
  public Communicator expertGroup() {
    return expertGroup;
  }

  /** The tp ranks that share this rank's p. Its rank there is t. */
  public Communicator tensorGroup() {
    return tensorGroup;
  }
}
