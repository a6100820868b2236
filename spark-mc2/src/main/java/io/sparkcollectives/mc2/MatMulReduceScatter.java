package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.calls.Agreement;
import io.sparkcollectives.internal.util.Partition;
import io.sparkcollectives.mc2.internal.pipeline.Operands;
import io.sparkcollectives.mc2.internal.pipeline.Pipeline;
import io.sparkcollectives.mc2.internal.pipeline.ReturnPipeline;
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
  private final ReturnPipeline pipeline;

  public static OperatorBuilder<MatMulReduceScatter> on(Communicator comm) {
    return new OperatorBuilder<>(MatMulReduceScatter::new, comm);
  }

  private MatMulReduceScatter(Communicator comm, Tensor weight, @Nullable Tensor bias) {
    this.pipeline = ReturnPipeline.single(comm, Operands.matrix(weight, bias));
    this.comm = comm;
    this.type = weight.elementType();
    this.shape = weight.shape();
  }

  /** x is (M, K). The first {@code M % size} ranks get one more row than the others. */
  public Tensor run(Tensor x) {
    pipeline.checkOpen();
    Partition rows = Partition.even(Operands.checkMatrix(x, type, shape[0]), comm.size());
    Tensor y = Tensor.zeros(type, rows.count(comm.rank()), shape[1]);
    Agreement.check(
        comm, "MatMulReduceScatter for the sum " + type + List.of(rows.total(), shape[1]));
    pipeline.scatter(rows, x, y);
    return y;
  }

  @Override
  Pipeline pipeline() {
    return pipeline;
  }
}
