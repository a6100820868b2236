package io.sparkcollectives.mc2.internal.fused;

import io.sparkcollectives.Communicator;

/** The communicators of one rank of a mesh: all ranks, its ep ranks, and its tp ranks. */
public record MeshGroups(Communicator all, Communicator experts, Communicator tensors) {
  /** A collective call. Rank {@code p * tp + t} gets the indices p and t. */
  public static MeshGroups split(Communicator all, int tp) {
    return new MeshGroups(
        all, all.split(all.rank() % tp, all.rank()), all.split(all.rank() / tp, all.rank()));
  }
}
