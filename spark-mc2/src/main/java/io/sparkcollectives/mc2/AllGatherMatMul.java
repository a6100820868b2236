package io.sparkcollectives.mc2;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.calls.Agreement;
import io.sparkcollectives.internal.util.Partition;
import io.sparkcollectives.mc2.internal.pipeline.DispatchPipeline;
import io.sparkcollectives.mc2.internal.pipeline.Operands;
import io.sparkcollectives.mc2.internal.pipeline.Pipeline;
import org.jspecify.annotations.Nullable;

/**
 * Stacks all ranks' x in rank order, multiplies that by this rank's weight and adds its bias. The
 * weight is (K, N) and the bias has N values; ranks may differ in N and in the rows of x.
 */
public final class AllGatherMatMul extends FusedOperator {
  private final Communicator comm;
  private final ElementType type;
  private final int[] shape;
  private final DispatchPipeline pipeline;

  public static OperatorBuilder<AllGatherMatMul> on(Communicator comm) {
    return new OperatorBuilder<>(AllGatherMatMul::new, comm);
  }

  private AllGatherMatMul(Communicator comm, Tensor weight, @Nullable Tensor bias) {
    this.pipeline = DispatchPipeline.single(comm, Operands.matrix(weight, bias));
    this.comm = comm;
    this.type = weight.elementType();
    this.shape = weight.shape();
  }

  /** x is (rows, K), and the result (all ranks' rows, N). */
  public Tensor run(Tensor x) {
    pipeline.checkOpen();
    Tensor own = Tensor.of(new int[] {Operands.checkMatrix(x, type, shape[0])});
    Agreement.check(comm, "AllGatherMatMul for " + type + " rows of K = " + shape[0]);
    Partition rows = Partition.of(comm.using(Algorithm.AUTO).allGather(own).toIntArray());
    Tensor y = Tensor.zeros(type, rows.total(), shape[1]);
    pipeline.gather(rows, x, y);
    return y;
  }

  @Override
  Pipeline pipeline() {
    return pipeline;
  }
}
