package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.util.Checks;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Plans the calls on objects, out of calls on their bytes. An object may hold tensors that an
 * earlier call writes, so it is encoded only when the earlier calls are done.
 *
 * @param blocking whether the caller waits for the encoding, and so gets a bad value's exception
 */
record ObjectCalls(CallPlanner planner, boolean blocking) {
  <T> CallPlan<T> broadcast(@Nullable T value, int root) {
    CallPlanner labelled = planner.labelled(CallKind.BROADCAST_OBJECT);
    return encoded(
            planner.rank() == root ? value : null,
            bytes -> new Scatters(labelled).broadcastAny(bytes, root))
        .map(this::decode);
  }

  <T> CallPlan<List<T>> allGather(T value) {
    Gathers gathers = new Gathers(planner.labelled(CallKind.ALL_GATHER_OBJECTS));
    return encoded(value, gathers::allGatherV).map(this::decodeAll);
  }

  <T> CallPlan<List<T>> gather(T value, int root) {
    Gathers gathers = new Gathers(planner.labelled(CallKind.GATHER_OBJECTS));
    return encoded(value, bytes -> gathers.gatherBytes(bytes, root)).map(this::decodeAll);
  }

  /** Merges up a tree and broadcasts, so each merge runs once and all ranks get one result. */
  <T> CallPlan<T> allReduce(T value, Communicator.Merger<T> merger) {
    Checks.present(merger, "merger");
    CallPlanner labelled = planner.labelled(CallKind.ALL_REDUCE_OBJECT);
    Call call = labelled.call(CallKind.ALL_REDUCE_OBJECT).rootedAt(0);
    require(
        planner.algorithm() == Algorithm.AUTO || planner.algorithm() == Algorithm.TREE,
        "allReduceObject cannot use %s, which is not one of its algorithms. These serve: AUTO, TREE.",
        planner.algorithm());
    Schedule tree =
        planner.group().schedule(planner.select(call, Collective.REDUCE, 0, false), 0, false);
    // Merging a copy leaves the caller's value alone, and finds a value that Kryo refuses.
    CallPlan<T> plan =
        encoded(value, bytes -> labelled.unforced().agree(call).map(agreed -> decode(bytes)));
    for (Step step : tree.steps()) {
      plan = plan.then(held -> mergeStep(call, step, held, merger));
    }
    return plan.then(
            merged ->
                new Scatters(labelled).broadcastAny(planner.rank() == 0 ? encode(merged) : null, 0))
        .map(this::decode);
  }

  /** One edge of the tree. The child sends its object's length, and then the bytes. */
  private <T> CallPlan<T> mergeStep(Call call, Step step, T held, Communicator.Merger<T> merger) {
    if (step.receive() == null) {
      int parent = requireNonNull(step.send()).peer();
      Tensor bytes = encode(held);
      return transfer(call, parent, true, Tensor.of(new int[] {(int) bytes.size()}))
          .then(length -> transfer(call, parent, true, bytes))
          .map(sent -> held);
    }
    int child = step.receive().peer();
    return transfer(call, child, false, Tensor.of(new int[1]))
        .then(
            length ->
                transfer(call, child, false, Tensor.zeros(ElementType.INT8, length.toIntArray())))
        .map(bytes -> planner.context().orFailGang(() -> merger.merge(held, decode(bytes))));
  }

  private CallPlan<Tensor> transfer(Call call, int peer, boolean sending, Tensor tensor) {
    return planner.transfer(call, peer, sending, Span.of(tensor), tensor);
  }

  private <R> CallPlan<R> encoded(@Nullable Object value, Function<Tensor, CallPlan<R>> planning) {
    // Planning for no bytes checks the other arguments before any wait, and describes the call.
    Call call = ((CallPlan.Unfinished<R>) planning.apply(Tensor.of(new byte[0]))).call();
    MemoryAccess access =
        value instanceof Tensor tensor ? MemoryAccess.reading(tensor) : MemoryAccess.NONE;
    if (!blocking) {
      return new CallPlan.Start<>(call, access, () -> planning.apply(encode(value)));
    }
    planner.awaitTurn(access);
    return planning.apply(encode(value));
  }

  private Tensor encode(@Nullable Object value) {
    return Tensor.of(planner.group().codec.encode(value));
  }

  @SuppressWarnings("TypeParameterUnusedInFormals") // All ranks of one call have the same T.
  private <T> T decode(Tensor bytes) {
    Callable<T> decoding =
        () -> planner.group().codec.decode((byte[]) Span.of(bytes).compactArray());
    return planner.context().orFailGang(decoding);
  }

  private <T> List<T> decodeAll(List<Tensor> all) {
    return all.stream().map(this::<T>decode).toList();
  }
}
