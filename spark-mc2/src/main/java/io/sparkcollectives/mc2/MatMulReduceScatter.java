package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.TiledMatMulCombine;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.spi.Agreement;
import io.sparkcollectives.spi.BlockLayout;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gives rank r the r-th block of the rows of {@code Σ over ranks of (x · W + bias)}. The weight is
 * (K, N) and the bias has N values; ranks may differ in K. <b>A bias given on all n ranks counts n
 * times.</b>
 */
public final class MatMulReduceScatter extends FusedOperator {
  private final Communicator comm;
  private final ElementType type;
  private final int[] shape;
  private final TiledMatMulCombine tiles;

  public static OperatorBuilder<MatMulReduceScatter> on(Communicator comm) {
    return new OperatorBuilder<>(MatMulReduceScatter::new, comm);
  }

  private MatMulReduceScatter(Communicator comm, Tensor weight, @Nullable Tensor bias) {
    this.tiles = TiledMatMulCombine.single(comm, Operands.matrix(weight, bias));
    this.comm = comm;
    this.type = weight.elementType();
    this.shape = weight.shape();
  }

  /** x is (M, K). The first {@code M % size} ranks get one more row than the others. */
  public Tensor run(Tensor x) {
    tiles.checkOpen();
    BlockLayout rows = BlockLayout.even(Operands.checkMatrix(x, type, shape[0]), comm.size());
    Tensor y = Tensor.zeros(type, rows.count(comm.rank()), shape[1]);
    Agreement.check(
        comm, "MatMulReduceScatter for the sum " + type + List.of(rows.total(), shape[1]));
    tiles.scatter(rows, x, y);
    return y;
  }

  @Override
  TiledOperator tiles() {
    return tiles;
  }
}
