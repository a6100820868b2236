package io.sparkcollectives.internal.calls;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Topology;
import io.sparkcollectives.internal.engine.BlockMemory;
import io.sparkcollectives.internal.engine.BlockMemory.Locator;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.memory.MeanEncoding;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.TopologySchedules;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Plans the calls that combine values: allReduce, reduceScatter, reduce and scan. */
record Reductions(CallPlanner planner) {
  CallPlan<Tensor> allReduce(Tensor data, ReduceOp op, Tensor out) {
    Call call = call(CallKind.ALL_REDUCE, data, op);
    Combiner combiner = combiner(data, op);
    Span input = Span.of(data);
    Span output = Span.of(CallPlanner.output(Checks.present(out, "out"), data, Tensors.rows(data)));
    CallPlanner.checkApart(input, output, output);
    MeanEncoding encoding = encoding(data, op);
    Span span = Span.of(encoding.inPlace(out));
    Schedule schedule = planner.schedule(call, Collective.ALL_REDUCE, span.bytes(), op);
    BlockMemory blocks;
    if (schedule.foldsBlocks()) {
      Locator own = block -> block == planner.rank() ? span : null;
      blocks = BlockMemory.of(span.type(), block -> span.count(), own, own);
    } else {
      blocks = BlockMemory.inPlace(span.type(), cutEvenly(data, span, combiner, schedule));
    }
    Runnable finish = () -> encoding.decode(span, planner.size(), output);
    return phase(call, schedule, blocks, combiner, out, finish)
        .on(MemoryAccess.of(data, out), () -> encoding.encode(input, span));
  }

  CallPlan<Tensor> reduceScatter(
      Tensor data, ReduceOp op, int @Nullable [] counts, @Nullable Tensor out) {
    Call call = call(CallKind.REDUCE_SCATTER, data, op);
    Combiner combiner = combiner(data, op);
    BlockLayout rows = planner.scatteredRows(data, counts);
    Tensor result = CallPlanner.output(out, data, rows.count(planner.rank()));
    Span given = Span.of(data);
    Span output = Span.of(result);
    CallPlanner.checkApart(
        output, given, CallPlanner.cut(given, rows, Tensors.rowSize(data)).find(planner.rank()));
    MeanEncoding encoding = encoding(data, op);
    Tensor summed = encoding.outOfPlace(data);
    Span input = Span.of(summed);
    int rowSize = Tensors.rowSize(summed);
    Locator sources = CallPlanner.cut(input, rows, rowSize);
    Span own = Span.of(encoding.inPlace(result));
    Schedule schedule = planner.schedule(call, Collective.REDUCE_SCATTER, input.bytes(), op);
    Locator destinations = block -> block == planner.rank() ? own : null;
    BlockMemory blocks =
        BlockMemory.of(input.type(), block -> rows.count(block) * rowSize, sources, destinations);
    Span encoded = planner.size() == 1 ? own : input;
    Runnable finish = () -> encoding.decode(own, planner.size(), output);
    return phase(call.agreeingOn(rows.fingerprint()), schedule, blocks, combiner, result, finish)
        .on(MemoryAccess.of(data, result), () -> encoding.encode(given, encoded));
  }

  CallPlan<Tensor> reduce(Tensor data, ReduceOp op, int root) {
    Call call = call(CallKind.REDUCE, data, op).rootedAt(planner.checkRank(root, "root"));
    return reduceTo(
        call, planner.schedule(call, Collective.REDUCE, Span.of(data).bytes(), op), data, op);
  }

  CallPlan<Tensor> reduce(Tensor data, ReduceOp op, Topology topology) {
    Call call = call(CallKind.REDUCE, data, op).rootedAt(planner.checkTopology(topology).root());
    Schedule schedule = TopologySchedules.reduce(topology, planner.rank(), op.isCommutative());
    return reduceTo(call.agreeingOn(TopologySchedules.fingerprint(topology)), schedule, data, op);
  }

  private CallPlan<Tensor> reduceTo(Call call, Schedule schedule, Tensor data, ReduceOp op) {
    Combiner combiner = combiner(data, op);
    boolean atRoot = planner.rank() == call.root();
    MeanEncoding encoding = encoding(data, op);
    Span given = Span.of(data);
    Span span = Span.of(atRoot ? encoding.inPlace(data) : encoding.outOfPlace(data));
    Locator parts = cutEvenly(data, span, combiner, schedule);
    if (atRoot) {
      BlockMemory blocks = BlockMemory.inPlace(span.type(), parts);
      Runnable finish = () -> encoding.decode(span, planner.size(), given);
      return phase(call, schedule, blocks, combiner, data, finish)
          .on(MemoryAccess.writing(data), () -> encoding.encode(given, span));
    }
    IntUnaryOperator counts = block -> requireNonNull(parts.find(block)).count();
    BlockMemory blocks = BlockMemory.of(span.type(), counts, parts, block -> null);
    return phase(call, schedule, blocks, combiner, data, () -> {})
        .on(MemoryAccess.reading(data), () -> encoding.encode(given, span));
  }

  CallPlan<Tensor> scan(Tensor data, ReduceOp op) {
    Call call = call(CallKind.SCAN, data, op);
    MeanEncoding encoding = encoding(data, op);
    Span given = Span.of(data);
    Span span = Span.of(encoding.inPlace(data));
    Schedule schedule = planner.schedule(call, Collective.SCAN, span.bytes());
    BlockMemory blocks = BlockMemory.inPlace(span.type(), block -> span);
    Runnable finish = () -> encoding.decode(span, planner.rank() + 1, given);
    return phase(call, schedule, blocks, combiner(data, op), data, finish)
        .on(MemoryAccess.writing(data), () -> encoding.encode(given, span));
  }

  private MeanEncoding encoding(Tensor data, ReduceOp op) {
    return MeanEncoding.of(op, data.elementType(), planner.size());
  }

  private Call call(CallKind kind, Tensor data, ReduceOp op) {
    return planner.call(kind, data).reducing(Checks.present(op, "op"));
  }

  private static Combiner combiner(Tensor data, ReduceOp op) {
    return Combiner.of(op, data.elementType(), data.shape());
  }

  /** Cuts the data into the schedule's blocks. A user's reducer gets whole rows. */
  private static Locator cutEvenly(Tensor data, Span span, Combiner combiner, Schedule schedule) {
    int unit = combiner instanceof Arithmetic ? 1 : Math.max(1, Tensors.rowSize(data));
    return CallPlanner.cut(span, BlockLayout.even(span.count() / unit, schedule.blocks()), unit);
  }

  private static CallPlan<Tensor> phase(
      Call call,
      Schedule schedule,
      BlockMemory blocks,
      Combiner combiner,
      Tensor result,
      Runnable finish) {
    CallPlan<Tensor> done = new CallPlan.Done<>(result);
    Supplier<CallPlan<Tensor>> next =
        () -> {
          finish.run();
          return done;
        };
    return new CallPlan.Phase<>(call, schedule, blocks, combiner, next);
  }
}
