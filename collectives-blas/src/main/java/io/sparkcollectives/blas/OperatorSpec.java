package io.sparkcollectives.blas;

import io.sparkcollectives.Communicator;
import java.util.List;

/**
 * A whole operator, as it is offered to a device.
 *
 * @param groups the one communicator, or a mesh's expert group and tensor group
 * @param layers one for each group or local expert
 */
public record OperatorSpec(
    Kind kind,
    List<Communicator> groups,
    List<Affine> layers,
    int shardType,
    Activation activation) {
  /** The function that follows the bias. Each has the name of the operators' own constant. */
  public enum Activation {
    NONE,
    GELU,
    SILU,
    RELU,
    FAST_GELU
  }

  /** The operators that a vendor has. */
  public enum Kind {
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

  public OperatorSpec(Kind kind, Communicator comm, List<Affine> layers) {
    this(kind, List.of(comm), layers, 0, Activation.NONE);
  }
}
