package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.fused.MeshGroups;
import io.sparkcollectives.spi.Rank;

/**
 * Ranks in a grid. Rank {@code p * tp + t} has the expert-parallel index p and the tensor-parallel
 * index t.
 */
public final class Mesh {
  final MeshGroups groups;

  private Mesh(MeshGroups groups) {
    this.groups = groups;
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
    Rank.checkAgreement(comm, "Mesh.of(" + ep + ", " + tp + ")");
    return new Mesh(MeshGroups.split(comm, tp));
  }

  /** The expert-parallel size. */
  public int ep() {
    return groups.experts().size();
  }

  /** The tensor-parallel size. */
  public int tp() {
    return groups.tensors().size();
  }

  /** All ranks of the mesh. */
  public Communicator communicator() {
    return groups.all();
  }

  /** The ep ranks that share this rank's t. This rank is number p among them. */
  public Communicator expertGroup() {
    return groups.experts();
  }

  /** The tp ranks that share this rank's p. This rank is number t among them. */
  public Communicator tensorGroup() {
    return groups.tensors();
  }
}
