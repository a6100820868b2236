package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.fused.TiledExpertMatMul;
import io.sparkcollectives.mc2.internal.tiles.ExpertAssignment;

/**
 * Sends each row to the rank of its expert, and multiplies it there. Experts may get any number of
 * rows, and nothing is padded. For the L experts that {@link Routing} puts on this rank, the weight
 * is (L, K, N) and the bias (L, N).
 */
public final class AllToAllVGroupedMatMul extends FusedOperator {
  private final int[] shape;
  private final TiledExpertMatMul tiles;

  /** Starts to describe the operator on the ranks of {@code comm}. */
  public static OperatorBuilder<AllToAllVGroupedMatMul> on(Communicator comm) {
    return new OperatorBuilder<>(
        comm,
        (weight, bias) ->
            new AllToAllVGroupedMatMul(new TiledExpertMatMul(comm, weight, bias), weight));
  }

  private AllToAllVGroupedMatMul(TiledExpertMatMul tiles, Tensor weight) {
    super(tiles);
    this.tiles = tiles;
    this.shape = weight.shape();
  }

  /**
   * x has this rank's rows, sorted by expert. The result has the rows of this rank's experts,
   * sorted by expert and then by the rank that they came from.
   */
  public Tensor run(Tensor x, Routing routing) {
    tiles.checkOpen();
    ExpertAssignment assignment = Checks.present(routing, "routing").assignment;
    int rows = Operands.checkMatrix(x, type, shape[1]);
    String call = "AllToAllVGroupedMatMul for " + type + " rows of K = " + shape[1];
    routing.check(comm, shape[0], rows, assignment.sent().total(), call);
    Tensor y = Tensor.zeros(type, assignment.received().total(), shape[2]);
    tiles.dispatch(assignment, x, y);
    return y;
  }
}
