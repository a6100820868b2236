package io.sparkcollectives.internal.calls;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.Job;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Storage;
import io.sparkcollectives.internal.memory.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The last few kinds of blocking allReduce that a group has made, each planned once over stand-in
 * memory. A loop that repeats them plans nothing and allocates nothing.
 */
final class Repeats {
  private static final int KEPT = 64;

  private record Plan(
      Algorithm algorithm, ReduceOp op, int[] shape, Storage standIn, Job<Tensor> job) {}

  private final List<Plan> plans = new ArrayList<>();
  private final AtomicBoolean busy = new AtomicBoolean();
  private int oldest;

  /** False if the call must take the general way. */
  boolean allReduce(Planner planner, Tensor data, ReduceOp op) {
    // A future's callback may make a call while the rank's own thread is in one.
    if (op.reducer().isPresent() || !busy.compareAndSet(false, true)) {
      return false;
    }
    try {
      Span span = Tensors.span(data);
      Plan plan = planFor(planner, data, op);
      plan.standIn().standFor(span);
      try {
        planner.group().context.engine().run(plan.job());
      } finally {
        plan.standIn().standFor(null);
      }
      return true;
    } finally {
      busy.set(false);
    }
  }

  private Plan planFor(Planner planner, Tensor data, ReduceOp op) {
    for (int i = 0; i < plans.size(); i++) {
      Plan plan = plans.get(i);
      if (Tensors.hasShape(data, plan.shape())
          && plan.op().equals(op)
          && plan.standIn().type() == data.elementType()
          && plan.algorithm() == planner.algorithm()) {
        return plan;
      }
    }
    Storage standIn = Storage.allocate(data.elementType(), 0);
    Tensor whole = Tensors.of(new Span(standIn, 0, (int) data.size()), data.shape());
    Job<Tensor> job =
        planner
            .group()
            .context
            .engine()
            .repeatable(
                planner.group().collectives, new Reductions(planner).allReduce(whole, op, whole));
    Plan plan = new Plan(planner.algorithm(), op, data.shape(), standIn, job);
    if (plans.size() < KEPT) {
      plans.add(plan);
    } else {
      plans.set(oldest, plan);
      oldest = (oldest + 1) % KEPT;
    }
    return plan;
  }
}
