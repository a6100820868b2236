package io.sparkcollectives.mc2.internal.device;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.mc2.Activation;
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
