package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.OperatorSpec.OperatorKind;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.fused.TiledExpertMatMul;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank;
import java.util.List;

/**
 * Gives rank r the r-th block of the rows of {@code Σ over ranks of (x · W + bias)}. The weight is
 * (K, N) and the bias has N values; ranks may differ in K. <b>A bias given on all n ranks counts n
 * times.</b>
 */
public final class MatMulReduceScatter extends FusedOperator {
  private final int[] shape;
  private final TiledExpertMatMul tiles;

  /** Starts to describe the operator on the ranks of {@code comm}. */
  public static OperatorBuilder<MatMulReduceScatter> on(Communicator comm) {
    return new OperatorBuilder<>(
        comm,
        (weight, bias) ->
            new MatMulReduceScatter(
                new TiledExpertMatMul(
                    comm, Operands.matrix(weight, bias), OperatorKind.MATMUL_REDUCE_SCATTER),
                weight));
  }

  private MatMulReduceScatter(TiledExpertMatMul tiles, Tensor weight) {
    super(tiles);
    this.tiles = tiles;
    this.shape = weight.shape();
  }

  /** x is (M, K). The first {@code M % size} ranks get one more row than the others. */
  public Tensor run(Tensor x) {
    tiles.checkOpen();
    BlockLayout rows = BlockLayout.even(Operands.checkMatrix(x, type, shape[0]), comm.size());
    Tensor y = Tensor.zeros(type, rows.count(comm.rank()), shape[1]);
    Rank.checkAgreement(
        comm, "MatMulReduceScatter for the sum " + type + List.of(rows.total(), shape[1]));
    tiles.scatter(rows, x, y);
    return y;
  }
}
