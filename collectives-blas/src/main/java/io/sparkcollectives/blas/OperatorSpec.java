package io.sparkcollectives.blas;

import io.sparkcollectives.Communicator;
import java.util.List;

/**
 * Describes a matmul and its collective, so that a device can fuse them.
 *
 * @param groups the one communicator, or a mesh's expert group and then its tensor group
 * @param layers one for each group of rows, or for each of this rank's experts
 * @param shardType on a mesh, 0 if the tensor group splits the hidden columns and 1 if the rows
 */
public record OperatorSpec(
    OperatorKind kind,
    List<Communicator> groups,
    List<Affine> layers,
    int shardType,
    FusedActivation activation) {
  /** The function that follows the bias. Callers map their own constants to these by name. */
  public enum FusedActivation {
    NONE,
    GELU,
    SILU,
    RELU,
    FAST_GELU
  }

  /** The combinations for which a vendor has a fused kernel. */
  public enum OperatorKind {
    GROUPED_MATMUL_ALL_REDUCE,
    MATMUL_ALL_REDUCE,
    MATMUL_REDUCE_SCATTER,
    ALL_GATHER_MATMUL,
    BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL,
    ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL
  }

  public boolean isBiased() {
    return layers.stream().anyMatch(layer -> layer.bias() != null);
  }

  public OperatorSpec(OperatorKind kind, Communicator comm, List<Affine> layers) {
    this(kind, List.of(comm), layers, 0, FusedActivation.NONE);
  }
}
