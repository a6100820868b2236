package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.TiledDispatchMatMul;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.spi.Agreement;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank;
import org.jspecify.annotations.Nullable;

/**
 * Stacks all ranks' x in rank order, multiplies that by this rank's weight and adds its bias. The
 * weight is (K, N) and the bias has N values; ranks may differ in N and in the rows of x.
 */
public final class AllGatherMatMul extends FusedOperator {
  private final Communicator comm;
  private final ElementType type;
  private final int[] shape;
  private final TiledDispatchMatMul tiles;

  public static OperatorBuilder<AllGatherMatMul> on(Communicator comm) {
    return new OperatorBuilder<>(AllGatherMatMul::new, comm);
  }

  private AllGatherMatMul(Communicator comm, Tensor weight, @Nullable Tensor bias) {
    this.tiles = TiledDispatchMatMul.single(comm, Operands.matrix(weight, bias));
    this.comm = comm;
    this.type = weight.elementType();
    this.shape = weight.shape();
  }

  /** x is (rows, K), and the result (all ranks' rows, N). */
  public Tensor run(Tensor x) {
    tiles.checkOpen();
    Tensor own = Tensor.of(new int[] {Operands.checkMatrix(x, type, shape[0])});
    Agreement.check(comm, "AllGatherMatMul for " + type + " rows of K = " + shape[0]);
    BlockLayout rows = BlockLayout.of(Rank.builtIn(comm).allGather(own).toIntArray());
    Tensor y = Tensor.zeros(type, rows.total(), shape[1]);
    tiles.gather(rows, x, y);
    return y;
  }

  @Override
  TiledOperator tiles() {
    return tiles;
  }
}
