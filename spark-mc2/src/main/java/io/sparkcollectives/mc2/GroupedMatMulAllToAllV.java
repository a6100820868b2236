package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.ExpertAssignment;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.TiledMatMulCombine;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.spi.Tensors;
import org.jspecify.annotations.Nullable;

/**
 * The reverse of {@link AllToAllVGroupedMatMul}: multiplies the rows of this rank's L experts, and
 * sends each result to the rank that its row came from. The weight is (L, K, N) and the bias (L,
 * N).
 */
public final class GroupedMatMulAllToAllV extends FusedOperator {
  private final TiledMatMulCombine tiles;
  private final Communicator comm;
  private final ElementType type;
  private final int[] shape;

  public static OperatorBuilder<GroupedMatMulAllToAllV> on(Communicator comm) {
    return new OperatorBuilder<>(GroupedMatMulAllToAllV::new, comm);
  }

  private GroupedMatMulAllToAllV(Communicator comm, Tensor weight, @Nullable Tensor bias) {
    this.shape = Tensors.shapeWith(3, weight, "weight");
    this.type = weight.elementType();
    this.tiles = TiledMatMulCombine.of(comm, type, Operands.experts(weight, bias, shape[2]));
    this.comm = comm;
  }

  /**
   * x is ordered as the other operator's result, and the result as its x.
   *
   * @param routing the one that sent the rows here
   */
  public Tensor run(Tensor x, Routing routing) {
    tiles.checkOpen();
    ExpertAssignment assignment = Checks.present(routing, "routing").assignment;
    routing.check(
        comm,
        shape[0],
        Operands.checkMatrix(x, type, shape[1]),
        assignment.guests().total(),
        "GroupedMatMulAllToAllV for " + type + " rows of N = " + shape[2]);
    Tensor y = Tensor.zeros(type, assignment.home().total(), shape[2]);
    tiles.run(assignment, x, y);
    return y;
  }

  @Override
  TiledOperator tiles() {
    return tiles;
  }
}
