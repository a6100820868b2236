package io.sparkcollectives.internal.calls;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.Request;

/**
 * Blocking calls on fixed tensors, which are checked and planned once and may then run any number
 * of times. They ignore a forced algorithm, which might need several phases.
 */
public final class PlannedCalls {
  private final CallPlanner planner;

  public PlannedCalls(Communicator comm) {
    this.planner = ((GroupCommunicator) comm).planner.unforced();
  }

  public Runnable allGatherV(Tensor mine, int[] counts, Tensor out) {
    return repeatable(new Gathers(planner).allGatherV(mine, counts, out));
  }

  public Runnable allToAllV(Tensor data, int[] sendCounts, Tensor out, int[] receiveCounts) {
    return repeatable(new AllToAlls(planner).allToAllV(data, sendCounts, out, receiveCounts));
  }

  private Runnable repeatable(CallPlan<Tensor> plan) {
    Request<Tensor> request = planner.reusableRequest(plan);
    return () -> planner.engine().run(request);
  }
}
