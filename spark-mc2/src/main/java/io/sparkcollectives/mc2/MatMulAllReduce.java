package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.TiledMatMulAllReduce;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.spi.Agreement;
import io.sparkcollectives.spi.Tensors;
import java.util.List;

/**
 * Gives every rank {@code Σ over ranks of (x · W + bias)}. The weight is (K, N) and the bias has N
 * values; ranks may differ in K. <b>A bias given on all n ranks counts n times.</b>
 */
public final class MatMulAllReduce extends FusedOperator {
  private final Communicator comm;
  private final ElementType type;
  private final int k;
  private final int n;
  private final TiledMatMulAllReduce tiles;

  public static OperatorBuilder<MatMulAllReduce> on(Communicator comm) {
    return new OperatorBuilder<>(
        (group, weight, bias) -> new MatMulAllReduce(group, Operands.matrix(weight, bias)), comm);
  }

  private MatMulAllReduce(Communicator comm, Affine layer) {
    this.comm = comm;
    this.type = layer.type();
    this.k = layer.k();
    this.n = layer.n();
    this.tiles = TiledMatMulAllReduce.single(comm, layer);
  }

  /** x is (M, K), and the result (M, N). */
  public Tensor run(Tensor x) {
    tiles.checkOpen();
    Tensor y = Tensor.zeros(type, Operands.checkMatrix(x, type, k), n);
    Agreement.check(comm, "MatMulAllReduce for the result " + Tensors.describe(y));
    tiles.run(List.of(x), List.of(y));
    return y;
  }

  @Override
  TiledOperator tiles() {
    return tiles;
  }
}
