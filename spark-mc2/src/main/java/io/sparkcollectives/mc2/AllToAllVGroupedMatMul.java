package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.pipeline.DispatchPipeline;
import io.sparkcollectives.mc2.internal.pipeline.Operands;
import io.sparkcollectives.mc2.internal.pipeline.Pipeline;
import io.sparkcollectives.mc2.internal.pipeline.Routes;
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
  private final DispatchPipeline pipeline;

  public static OperatorBuilder<AllToAllVGroupedMatMul> on(Communicator comm) {
    return new OperatorBuilder<>(AllToAllVGroupedMatMul::new, comm);
  }

  private AllToAllVGroupedMatMul(Communicator comm, Tensor weight, @Nullable Tensor bias) {
    this.comm = comm;
    this.shape = Tensors.shapeWith(3, weight, "weight");
    this.type = weight.elementType();
    this.pipeline = DispatchPipeline.of(comm, type, Operands.experts(weight, bias, shape[2]));
  }

  /**
   * x has this rank's rows, sorted by expert. The result has the rows of this rank's experts,
   * sorted by expert and then by the rank that they came from.
   */
  public Tensor run(Tensor x, Routing routing) {
    pipeline.checkOpen();
    Routes routes = Checks.present(routing, "routing").routes;
    routing.check(
        comm,
        shape[0],
        Operands.checkMatrix(x, type, shape[1]),
        routes.home().total(),
        "AllToAllVGroupedMatMul for " + type + " rows of K = " + shape[1]);
    Tensor y = Tensor.zeros(type, routes.guests().total(), shape[2]);
    pipeline.run(routes, x, y);
    return y;
  }

  @Override
  Pipeline pipeline() {
    return pipeline;
  }
}
