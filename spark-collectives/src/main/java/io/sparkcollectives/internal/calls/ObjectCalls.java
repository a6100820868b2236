package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.Operation;
import io.sparkcollectives.internal.engine.Work;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.Step;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** The calls on any objects, built from calls on their bytes. */
record ObjectCalls(Planner planner) {
  <T> T broadcast(@Nullable T value, int root) {
    Tensor bytes = planner.rank() == root ? encode(value) : null;
    Planner labelled = planner.labelled(Operation.BROADCAST_OBJECT);
    return decode(run(new Scatters(labelled).broadcastAny(bytes, root)));
  }

  <T> List<T> allGather(T value) {
    return decodeAll(
        run(new Gathers(planner.labelled(Operation.ALL_GATHER_OBJECTS)).allGatherV(encode(value))));
  }

  <T> List<T> gather(T value, int root) {
    return decodeAll(
        run(
            new Gathers(planner.labelled(Operation.GATHER_OBJECTS))
                .gatherBytes(encode(value), root)));
  }

  /** Up a tree to rank 0 and down again, so each merge runs once and all get the same result. */
  <T> T allReduce(T value, Communicator.Merger<T> merger) {
    Planner labelled = planner.labelled(Operation.ALL_REDUCE_OBJECT);
    Call call = labelled.call(Operation.ALL_REDUCE_OBJECT).rootedAt(0);
    require(
        planner.algorithm() == Algorithm.AUTO || planner.algorithm() == Algorithm.TREE,
        "allReduceObject cannot use %s, which is not one of its algorithms. These serve: AUTO, TREE.",
        planner.algorithm());
    Schedule tree =
        planner.group().schedule(planner.select(call, Collective.REDUCE, 0, false), 0, false);
    // Merging a copy leaves the caller's value alone, and finds one that cannot travel.
    T copy = decode(encode(value));
    run(labelled.unforced().agree(call));
    Communicator wires =
        new GroupCommunicator(new Planner(planner.group().shadow(), Algorithm.AUTO, null));
    return planner
        .group()
        .context
        .orFailGang(
            () -> {
              T merged = copy;
              for (Step step : tree.steps()) {
                if (step.receive() != null) {
                  merged = merger.merge(merged, decode(receive(wires, step.receive().peer())));
                } else {
                  send(wires, encode(merged), requireNonNull(step.send()).peer());
                }
              }
              return new ObjectCalls(labelled).broadcast(merged, 0);
            });
  }

  private static void send(Communicator wires, Tensor bytes, int peer) {
    wires.send(Tensor.of(new int[] {(int) bytes.size()}), peer);
    wires.send(bytes, peer);
  }

  private static Tensor receive(Communicator wires, int peer) {
    int[] length = new int[1];
    wires.receive(Tensor.of(length), peer);
    Tensor bytes = Tensor.zeros(ElementType.INT8, length[0]);
    wires.receive(bytes, peer);
    return bytes;
  }

  private <R> R run(Work<R> work) {
    return new GroupCommunicator(planner).run(work);
  }

  private Tensor encode(@Nullable Object value) {
    return Tensor.of(planner.group().codec.encode(value));
  }

  @SuppressWarnings("TypeParameterUnusedInFormals") // All ranks of one call have the same T.
  private <T> T decode(Tensor bytes) {
    Callable<T> decoding =
        () -> planner.group().codec.decode((byte[]) Tensors.span(bytes).compactArray());
    return planner.group().context.orFailGang(decoding);
  }

  private <T> List<T> decodeAll(List<Tensor> all) {
    return all.stream().map(this::<T>decode).toList();
  }
}
