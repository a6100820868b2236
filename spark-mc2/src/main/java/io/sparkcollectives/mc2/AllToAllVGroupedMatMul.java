package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.ExpertAssignment;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.TiledDispatchMatMul;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.spi.Tensors;
import org.jspecify.annotations.Nullable;

/**
 * Sends each row to the rank of its expert, and multiplies it there. Experts may get any number of
 * rows, and nothing is padded. For the L experts that {@link Routing} puts on this rank, the weight
 * is (L, K, N) and the bias (L, N).
 */
public final class AllToAllVGroupedMatMul extends FusedOperator {
  private final Communicator comm;
  private final ElementType type;
  private final int[] shape;
  private final TiledDispatchMatMul tiles;

  public static OperatorBuilder<AllToAllVGroupedMatMul> on(Communicator comm) {
    return new OperatorBuilder<>(AllToAllVGroupedMatMul::new, comm);
  }

  private AllToAllVGroupedMatMul(Communicator comm, Tensor weight, @Nullable Tensor bias) {
    this.comm = comm;
    this.shape = Tensors.shapeWith(3, weight, "weight");
    this.type = weight.elementType();
    this.tiles = TiledDispatchMatMul.of(comm, type, Operands.experts(weight, bias, shape[2]));
  }

  /**
   * x has this rank's rows, sorted by expert. The result has the rows of this rank's experts,
   * sorted by expert and then by the rank that they came from.
   */
  public Tensor run(Tensor x, Routing routing) {
    tiles.checkOpen();
    ExpertAssignment assignment = Checks.present(routing, "routing").assignment;
    routing.check(
        comm,
        shape[0],
        Operands.checkMatrix(x, type, shape[1]),
        assignment.home().total(),
        "AllToAllVGroupedMatMul for " + type + " rows of K = " + shape[1]);
    Tensor y = Tensor.zeros(type, assignment.guests().total(), shape[2]);
    tiles.run(assignment, x, y);
    return y;
  }

  @Override
  TiledOperator tiles() {
    return tiles;
  }
}
