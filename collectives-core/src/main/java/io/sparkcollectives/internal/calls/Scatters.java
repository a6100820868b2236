package io.sparkcollectives.internal.calls;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Topology;
import io.sparkcollectives.internal.engine.BlockMemory;
import io.sparkcollectives.internal.engine.BlockMemory.Locator;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.objects.TensorBytes;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.TopologySchedules;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Plans broadcast and scatter, which send a root's values to the other ranks. */
record Scatters(CallPlanner planner) {
  CallPlan<Tensor> broadcast(Tensor data, int root) {
    Call call = planner.call(CallKind.BROADCAST, data).rootedAt(planner.checkRank(root, "root"));
    return fill(call, planner.schedule(call, Collective.BROADCAST, Span.of(data).bytes()), data);
  }

  CallPlan<Tensor> broadcast(Tensor data, Topology topology) {
    Call call =
        planner.call(CallKind.BROADCAST, data).rootedAt(planner.checkTopology(topology).root());
    Schedule schedule = TopologySchedules.broadcast(topology, planner.rank());
    return fill(call.agreeingOn(TopologySchedules.fingerprint(topology)), schedule, data);
  }

  private CallPlan<Tensor> fill(Call call, Schedule schedule, Tensor data) {
    Span span = Span.of(data);
    Locator parts = CallPlanner.cut(span, BlockLayout.even(span.count(), schedule.blocks()), 1);
    MemoryAccess access = MemoryAccess.transferring(data, planner.rank() == call.root());
    return planner.move(call, schedule, BlockMemory.inPlace(span.type(), parts), data).on(access);
  }

  /** A broadcast whose receivers do not know the type or shape. */
  CallPlan<Tensor> broadcastAny(@Nullable Tensor data, int root) {
    Call call = planner.call(CallKind.BROADCAST).rootedAt(planner.checkRank(root, "root"));
    planner.select(call, Collective.BROADCAST, 0, true);
    boolean atRoot = planner.rank() == root;
    return broadcastShape(call, data)
        .map(shape -> atRoot ? requireNonNull(data) : ShapeHeaders.allocate(shape).get(0))
        .then(tensor -> broadcast(tensor, root));
  }

  CallPlan<Tensor> scatter(@Nullable Tensor data, int root, @Nullable Tensor out) {
    Call call = planner.call(CallKind.SCATTER).rootedAt(planner.checkRank(root, "root"));
    planner.select(call, Collective.SCATTER, 0, true);
    if (planner.rank() == root && out != null) {
      Tensor whole = Checks.present(data, "The root's data");
      BlockLayout rows = BlockLayout.even(Tensors.rows(whole), planner.size());
      CallPlanner.output(out, whole, rows.count(root));
      CallPlanner.checkApart(
          Span.of(out), Span.of(whole), Span.of(whole.slice(rows.start(root), rows.end(root))));
    }
    CallPlan<Tensor> plan =
        broadcastShape(call, data).then(shapeHeader -> scatterBlocks(call, shapeHeader, data, out));
    List<Span> read = planner.rank() == root ? List.of(Span.of(requireNonNull(data))) : List.of();
    return plan.on(new MemoryAccess(read, out == null ? List.of() : List.of(Span.of(out))));
  }

  private CallPlan<Tensor> scatterBlocks(
      Call call, Span shapeHeader, @Nullable Tensor data, @Nullable Tensor out) {
    int[] header = ShapeHeaders.header(shapeHeader, 0);
    ElementType type = TensorBytes.type(header);
    int[] shape = TensorBytes.shape(header);
    BlockLayout rows = BlockLayout.even(shape[0], planner.size());
    int rowSize = Shapes.rowSize(shape);
    Tensor model = Tensor.zeros(type, Shapes.withRows(shape, 0));
    Tensor result = CallPlanner.output(out, model, rows.count(planner.rank()));
    Span own = Span.of(result);
    Locator sources = block -> null;
    if (planner.rank() == call.root()) {
      sources = CallPlanner.cut(Span.of(requireNonNull(data)), rows, rowSize);
      requireNonNull(sources.find(planner.rank())).copyTo(own);
    }
    Locator destinations = block -> block == planner.rank() ? own : null;
    BlockMemory blocks =
        BlockMemory.of(type, block -> rows.count(block) * rowSize, sources, destinations);
    long bytes = (long) Shapes.size(shape) * type.bytes();
    return planner.move(call, planner.schedule(call, Collective.SCATTER, bytes), blocks, result);
  }

  /** Plans the first phase of a call: a broadcast of the type and shape of the root's tensor. */
  private CallPlan<Span> broadcastShape(Call call, @Nullable Tensor data) {
    Span descriptor =
        planner.rank() == call.root()
            ? ShapeHeaders.of(List.of(Checks.present(data, "The root's data")))
            : ShapeHeaders.blank(1);
    Schedule schedule = planner.unforced().schedule(call, Collective.BROADCAST, 0);
    return planner.move(
        call, schedule, BlockMemory.inPlace(descriptor.type(), block -> descriptor), descriptor);
  }
}
