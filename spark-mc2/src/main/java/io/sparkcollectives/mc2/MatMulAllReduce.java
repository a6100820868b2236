package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.fused.TiledMatMulAllReduce;
import io.sparkcollectives.spi.Tensors;
import java.util.List;

/**
 * Gives every rank {@code Σ over ranks of (x · W + bias)}. The weight is (K, N) and the bias has N
 * values; ranks may differ in K. <b>A bias given on all n ranks counts n times.</b>
 */
public final class MatMulAllReduce extends FusedOperator {
  private final int[] shape;
  private final TiledMatMulAllReduce tiles;

  /** Starts to describe the operator on the ranks of {@code comm}. */
  public static OperatorBuilder<MatMulAllReduce> on(Communicator comm) {
    return new OperatorBuilder<>(
        comm,
        (weight, bias) ->
            new MatMulAllReduce(
                new TiledMatMulAllReduce(comm, List.of(Operands.matrix(weight, bias)), false),
                weight));
  }

  private MatMulAllReduce(TiledMatMulAllReduce tiles, Tensor weight) {
    super(tiles);
    this.tiles = tiles;
    this.shape = weight.shape();
  }

  /** A collective call. x is (M, K), and the result is (M, N). */
  public Tensor run(Tensor x) {
    Tensor y = Tensor.zeros(type, resultShape(x));
    runInto(x, y);
    return y;
  }

  /** Like {@link #run}, but writes to {@code y}, which must not overlap x. */
  public void runInto(Tensor x, Tensor y) {
    Operands.checkOutput(y, "y", type, resultShape(x), List.of(x));
    tiles.run(List.of(x), List.of(y), "MatMulAllReduce for the result " + Tensors.describe(y));
  }

  private int[] resultShape(Tensor x) {
    tiles.checkOpen();
    return new int[] {Operands.checkMatrix(x, type, shape[0]), shape[1]};
  }
}
