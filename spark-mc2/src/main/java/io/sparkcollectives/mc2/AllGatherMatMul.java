package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.OperatorSpec.OperatorKind;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.fused.TiledExpertMatMul;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank;

/**
 * Stacks all ranks' x in rank order, multiplies that by this rank's weight and adds its bias. The
 * weight is (K, N) and the bias has N values; ranks may differ in N and in the rows of x.
 */
public final class AllGatherMatMul extends FusedOperator {
  private final int[] shape;
  private final TiledExpertMatMul tiles;

  /** Starts to describe the operator on the ranks of {@code comm}. */
  public static OperatorBuilder<AllGatherMatMul> on(Communicator comm) {
    return new OperatorBuilder<>(
        comm,
        (weight, bias) ->
            new AllGatherMatMul(
                new TiledExpertMatMul(
                    comm, Operands.matrix(weight, bias), OperatorKind.ALL_GATHER_MATMUL),
                weight));
  }

  private AllGatherMatMul(TiledExpertMatMul tiles, Tensor weight) {
    super(tiles);
    this.tiles = tiles;
    this.shape = weight.shape();
  }

  /** A collective call. x is (rows, K), and the result is (all ranks' rows, N). */
  public Tensor run(Tensor x) {
    tiles.checkOpen();
    Tensor own = Tensor.of(new int[] {Operands.checkMatrix(x, type, shape[0])});
    Rank.checkAgreement(comm, "AllGatherMatMul for " + type + " rows of K = " + shape[0]);
    BlockLayout rows = BlockLayout.of(Rank.builtIn(comm).allGather(own).toIntArray());
    Tensor y = Tensor.zeros(type, rows.total(), shape[1]);
    tiles.gather(rows, x, y);
    return y;
  }
}
