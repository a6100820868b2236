package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.fused.TiledExpertMatMul;
import io.sparkcollectives.mc2.internal.tiles.ExpertAssignment;

/**
 * The reverse of {@link AllToAllVGroupedMatMul}: multiplies the rows of this rank's L experts, and
 * sends each result to the rank that its row came from. The weight is (L, K, N) and the bias (L,
 * N).
 */
public final class GroupedMatMulAllToAllV extends FusedOperator {
  private final TiledExpertMatMul tiles;

  private final int[] shape;

  /** Starts to describe the operator on the ranks of {@code comm}. */
  public static OperatorBuilder<GroupedMatMulAllToAllV> on(Communicator comm) {
    return new OperatorBuilder<>(
        comm,
        (weight, bias) ->
            new GroupedMatMulAllToAllV(new TiledExpertMatMul(comm, weight, bias), weight));
  }

  private GroupedMatMulAllToAllV(TiledExpertMatMul tiles, Tensor weight) {
    super(tiles);
    this.tiles = tiles;
    this.shape = weight.shape();
  }

  /**
   * x is ordered like the result of {@link AllToAllVGroupedMatMul}, and the result like its x.
   *
   * @param routing the routing that sent the rows here
   */
  public Tensor run(Tensor x, Routing routing) {
    tiles.checkOpen();
    ExpertAssignment assignment = Checks.present(routing, "routing").assignment;
    int rows = Operands.checkMatrix(x, type, shape[1]);
    String call = "GroupedMatMulAllToAllV for " + type + " rows of N = " + shape[2];
    routing.check(comm, shape[0], rows, assignment.received().total(), call);
    Tensor y = Tensor.zeros(type, assignment.sent().total(), shape[2]);
    tiles.combine(assignment, x, y);
    return y;
  }
}
