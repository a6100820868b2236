package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.AsyncCommunicator;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.SparseTensor;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Topology;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.Request;
import io.sparkcollectives.internal.util.Checks;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The non-blocking calls: each starts the plan of its blocking twin, and does not wait.
 *
 * @param plugged whether the user's own reduceScatter and allGather replace the built-in ones
 */
record AsyncView(GroupCommunicator blocking, CallPlanner planner, boolean plugged)
    implements AsyncCommunicator {
  private <R> CompletableFuture<R> start(CallPlan<R> plan) {
    return planner.engine().start(planner.request(plan));
  }

  private CallPlanner builtIn() {
    require(
        !plugged,
        "Plugged-in functions block, so this view has no non-blocking allReduce, reduceScatter or allGather.");
    return planner;
  }

  @Override
  public CompletableFuture<Tensor> allReduce(Tensor data, ReduceOp op) {
    return start(new Reductions(builtIn()).allReduce(data, op, data));
  }

  @Override
  public CompletableFuture<Tensor> reduceScatter(Tensor data, ReduceOp op) {
    return start(new Reductions(builtIn()).reduceScatter(data, op, null, null));
  }

  @Override
  public CompletableFuture<Tensor> reduceScatter(Tensor data, ReduceOp op, int[] counts) {
    return start(
        new Reductions(builtIn()).reduceScatter(data, op, Checks.present(counts, "counts"), null));
  }

  @Override
  public CompletableFuture<Tensor> reduceScatterInto(Tensor data, ReduceOp op, Tensor out) {
    return start(
        new Reductions(builtIn()).reduceScatter(data, op, null, Checks.present(out, "out")));
  }

  @Override
  public CompletableFuture<Tensor> allGather(Tensor mine) {
    return start(new Gathers(builtIn()).allGather(mine, null));
  }

  @Override
  public CompletableFuture<Tensor> allGatherInto(Tensor mine, Tensor out) {
    return start(new Gathers(builtIn()).allGather(mine, Checks.present(out, "out")));
  }

  @Override
  public CompletableFuture<List<Tensor>> allGatherV(Tensor mine) {
    return start(new Gathers(planner).allGatherV(mine));
  }

  @Override
  public CompletableFuture<Tensor> allToAll(Tensor data) {
    return start(new AllToAlls(planner).allToAll(data, null));
  }

  @Override
  public CompletableFuture<Tensor> allToAllInto(Tensor data, Tensor out) {
    return start(new AllToAlls(planner).allToAll(data, Checks.present(out, "out")));
  }

  @Override
  public CompletableFuture<List<Tensor>> allToAllV(List<Tensor> parts) {
    return start(new AllToAlls(planner).allToAllV(parts));
  }

  @Override
  public CompletableFuture<Tensor> allToAllVInto(
      Tensor data, int[] sendCounts, Tensor out, int[] receiveCounts) {
    return start(new AllToAlls(planner).allToAllV(data, sendCounts, out, receiveCounts));
  }

  @Override
  public CompletableFuture<Tensor> broadcast(Tensor data, int root) {
    return start(new Scatters(planner).broadcast(data, root));
  }

  @Override
  public CompletableFuture<Tensor> broadcast(Tensor data, Topology topology) {
    return start(new Scatters(planner).broadcast(data, topology));
  }

  @Override
  public CompletableFuture<Tensor> reduce(Tensor data, ReduceOp op, int root) {
    return start(new Reductions(planner).reduce(data, op, root));
  }

  @Override
  public CompletableFuture<Tensor> reduce(Tensor data, ReduceOp op, Topology topology) {
    return start(new Reductions(planner).reduce(data, op, topology));
  }

  @Override
  public CompletableFuture<Tensor> gather(Tensor mine, int root) {
    return start(new Gathers(planner).gather(mine, root, null));
  }

  @Override
  public CompletableFuture<Tensor> scatter(@Nullable Tensor data, int root) {
    return start(new Scatters(planner).scatter(data, root, null));
  }

  @Override
  public CompletableFuture<Tensor> scan(Tensor data, ReduceOp op) {
    return start(new Reductions(planner).scan(data, op));
  }

  @Override
  public CompletableFuture<Void> barrier() {
    Request<?> barrier = planner.request(planner.agree(planner.call(CallKind.BARRIER)));
    return planner.engine().startAll(List.of(barrier));
  }

  @Override
  public CompletableFuture<Void> batchSendRecv(List<Transfer> transfers) {
    return planner.engine().startAll(TransferBatch.requests(planner, transfers));
  }

  @Override
  public CompletableFuture<Communicator> split(int color, int key) {
    return start(blocking.planSplit(color, key));
  }

  @Override
  public CompletableFuture<Tensor> allReduceInto(Tensor data, ReduceOp op, Tensor out) {
    return start(new Reductions(builtIn()).allReduce(data, op, out));
  }

  @Override
  public CompletableFuture<SparseTensor> allReduceSparse(SparseTensor data, ReduceOp op) {
    return start(new SparseAllReduce(planner, data, op).plan());
  }

  @Override
  public CompletableFuture<Tensor> reduceScatterInto(
      Tensor data, ReduceOp op, int[] counts, Tensor out) {
    return start(
        new Reductions(builtIn())
            .reduceScatter(data, op, Checks.present(counts, "counts"), Checks.present(out, "out")));
  }

  @Override
  public CompletableFuture<Tensor> allGatherVInto(Tensor mine, int[] counts, Tensor out) {
    return start(new Gathers(builtIn()).allGatherV(mine, counts, out));
  }

  @Override
  public CompletableFuture<Tensor> gatherInto(Tensor mine, int root, @Nullable Tensor out) {
    return start(new Gathers(planner).gatherInto(mine, root, out));
  }

  @Override
  public CompletableFuture<Tensor> scatterInto(@Nullable Tensor data, int root, Tensor out) {
    return start(new Scatters(planner).scatter(data, root, Checks.present(out, "out")));
  }

  @Override
  public <T> CompletableFuture<T> broadcastObject(@Nullable T value, int root) {
    return start(new ObjectCalls(planner, false).broadcast(value, root));
  }

  @Override
  public <T> CompletableFuture<List<T>> allGatherObjects(T value) {
    return start(new ObjectCalls(planner, false).allGather(value));
  }

  @Override
  public <T> CompletableFuture<List<T>> gatherObjects(T value, int root) {
    return start(new ObjectCalls(planner, false).gather(value, root));
  }

  @Override
  public <T> CompletableFuture<T> allReduceObject(T value, Communicator.Merger<T> merger) {
    return start(new ObjectCalls(planner, false).allReduce(value, merger));
  }
}
