package io.sparkcollectives.internal.calls;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Topology;
import io.sparkcollectives.internal.engine.Blocks;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.Footprint;
import io.sparkcollectives.internal.engine.Operation;
import io.sparkcollectives.internal.engine.Work;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.memory.Terms;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.Topologies;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Plans the calls that combine values. */
record Reductions(CallPlanner planner) {
  Work<Tensor> allReduce(Tensor data, ReduceOp op, Tensor out) {
    Call call = call(Operation.ALL_REDUCE, data, op);
    Combiner combiner = combiner(data, op);
    Span input = Span.of(data);
    Span output = Span.of(CallPlanner.output(Checks.present(out, "out"), data, Tensors.rows(data)));
    CallPlanner.checkApart(input, output, output);
    Terms terms = terms(data, op);
    Span span = Span.of(terms.over(out));
    Schedule schedule = planner.schedule(call, Collective.ALL_REDUCE, span.bytes(), op);
    Blocks blocks;
    if (schedule.foldsBlocks()) {
      Blocks.Locator own = block -> block == planner.rank() ? span : null;
      blocks = Blocks.of(span.type(), block -> span.count(), own, own);
    } else {
      blocks = Blocks.inPlace(span.type(), cutEvenly(data, span, combiner, schedule));
    }
    Runnable finish = () -> terms.finish(span, planner.size(), output);
    return phase(call, schedule, blocks, combiner, out, finish)
        .on(Footprint.of(data, out), () -> terms.write(input, span));
  }

  Work<Tensor> reduceScatter(
      Tensor data, ReduceOp op, int @Nullable [] counts, @Nullable Tensor out) {
    Call call = call(Operation.REDUCE_SCATTER, data, op);
    Combiner combiner = combiner(data, op);
    BlockLayout rows = planner.scatteredRows(data, counts);
    Tensor result = CallPlanner.output(out, data, rows.count(planner.rank()));
    Span given = Span.of(data);
    Span output = Span.of(result);
    CallPlanner.checkApart(
        output, given, CallPlanner.cut(given, rows, Tensors.rowSize(data)).find(planner.rank()));
    Terms terms = terms(data, op);
    Tensor summed = terms.beside(data);
    Span input = Span.of(summed);
    int rowSize = Tensors.rowSize(summed);
    Blocks.Locator sources = CallPlanner.cut(input, rows, rowSize);
    Span home = Span.of(terms.over(result));
    Schedule schedule = planner.schedule(call, Collective.REDUCE_SCATTER, input.bytes(), op);
    Blocks.Locator homes = block -> block == planner.rank() ? home : null;
    Blocks blocks = Blocks.of(input.type(), block -> rows.count(block) * rowSize, sources, homes);
    Span encoded = planner.size() == 1 ? home : input;
    Runnable finish = () -> terms.finish(home, planner.size(), output);
    return phase(call.agreeingOn(rows.fingerprint()), schedule, blocks, combiner, result, finish)
        .on(Footprint.of(data, result), () -> terms.write(given, encoded));
  }

  Work<Tensor> reduce(Tensor data, ReduceOp op, int root) {
    Call call = call(Operation.REDUCE, data, op).rootedAt(planner.checkRank(root, "root"));
    return reduceTo(
        call, planner.schedule(call, Collective.REDUCE, Span.of(data).bytes(), op), data, op);
  }

  Work<Tensor> reduce(Tensor data, ReduceOp op, Topology topology) {
    Call call = call(Operation.REDUCE, data, op).rootedAt(planner.checkTopology(topology).root());
    Schedule schedule = Topologies.reduce(topology, planner.rank(), op.isCommutative());
    return reduceTo(call.agreeingOn(Topologies.fingerprint(topology)), schedule, data, op);
  }

  private Work<Tensor> reduceTo(Call call, Schedule schedule, Tensor data, ReduceOp op) {
    Combiner combiner = combiner(data, op);
    boolean atRoot = planner.rank() == call.root();
    Terms terms = terms(data, op);
    Span given = Span.of(data);
    Span span = Span.of(atRoot ? terms.over(data) : terms.beside(data));
    Blocks.Locator parts = cutEvenly(data, span, combiner, schedule);
    if (atRoot) {
      Blocks blocks = Blocks.inPlace(span.type(), parts);
      Runnable finish = () -> terms.finish(span, planner.size(), given);
      return phase(call, schedule, blocks, combiner, data, finish)
          .on(Footprint.writing(data), () -> terms.write(given, span));
    }
    IntUnaryOperator counts = block -> requireNonNull(parts.find(block)).count();
    Blocks blocks = Blocks.of(span.type(), counts, parts, block -> null);
    return phase(call, schedule, blocks, combiner, data, () -> {})
        .on(Footprint.reading(data), () -> terms.write(given, span));
  }

  Work<Tensor> scan(Tensor data, ReduceOp op) {
    Call call = call(Operation.SCAN, data, op);
    Terms terms = terms(data, op);
    Span given = Span.of(data);
    Span span = Span.of(terms.over(data));
    Schedule schedule = planner.schedule(call, Collective.SCAN, span.bytes());
    Blocks blocks = Blocks.inPlace(span.type(), block -> span);
    Runnable finish = () -> terms.finish(span, planner.rank() + 1, given);
    return phase(call, schedule, blocks, combiner(data, op), data, finish)
        .on(Footprint.writing(data), () -> terms.write(given, span));
  }

  private Terms terms(Tensor data, ReduceOp op) {
    return Terms.of(op, data.elementType(), planner.size());
  }

  private Call call(Operation operation, Tensor data, ReduceOp op) {
    return planner.call(operation, data).reducing(Checks.present(op, "op"));
  }

  private static Combiner combiner(Tensor data, ReduceOp op) {
    return Combiner.of(op, data.elementType(), data.shape());
  }

  private static Blocks.Locator cutEvenly(
      Tensor data, Span span, Combiner combiner, Schedule schedule) {
    int unit = combiner instanceof Arithmetic ? 1 : Math.max(1, Tensors.rowSize(data));
    return CallPlanner.cut(span, BlockLayout.even(span.count() / unit, schedule.blocks()), unit);
  }

  private static Work<Tensor> phase(
      Call call,
      Schedule schedule,
      Blocks blocks,
      Combiner combiner,
      Tensor result,
      Runnable finish) {
    Work<Tensor> done = new Work.Done<>(result);
    Supplier<Work<Tensor>> next =
        () -> {
          finish.run();
          return done;
        };
    return new Work.Phase<>(call, schedule, blocks, combiner, next);
  }
}
