package io.sparkcollectives.internal.calls;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Topology;
import io.sparkcollectives.internal.engine.Blocks;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.Footprint;
import io.sparkcollectives.internal.engine.Operation;
import io.sparkcollectives.internal.engine.Work;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.Topologies;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Plans the calls that hand out a root's values. */
record Scatters(CallPlanner planner) {
  Work<Tensor> broadcast(Tensor data, int root) {
    Call call = planner.call(Operation.BROADCAST, data).rootedAt(planner.checkRank(root, "root"));
    return fill(call, planner.schedule(call, Collective.BROADCAST, Span.of(data).bytes()), data);
  }

  Work<Tensor> broadcast(Tensor data, Topology topology) {
    Call call =
        planner.call(Operation.BROADCAST, data).rootedAt(planner.checkTopology(topology).root());
    Schedule schedule = Topologies.broadcast(topology, planner.rank());
    return fill(call.agreeingOn(Topologies.fingerprint(topology)), schedule, data);
  }

  private Work<Tensor> fill(Call call, Schedule schedule, Tensor data) {
    Span span = Span.of(data);
    Blocks.Locator parts =
        CallPlanner.cut(span, BlockLayout.even(span.count(), schedule.blocks()), 1);
    return planner
        .move(call, schedule, Blocks.inPlace(span.type(), parts), data)
        .on(planner.rank() == call.root() ? Footprint.reading(data) : Footprint.writing(data));
  }

  /** A broadcast whose receivers do not know the type or shape. */
  Work<Tensor> broadcastAny(@Nullable Tensor data, int root) {
    Call call = planner.call(Operation.BROADCAST).rootedAt(planner.checkRank(root, "root"));
    planner.select(call, Collective.BROADCAST, 0, true);
    return describe(call, data)
        .map(
            shape ->
                planner.rank() == root ? requireNonNull(data) : Descriptors.allocate(shape).get(0))
        .then(tensor -> broadcast(tensor, root));
  }

  Work<Tensor> scatter(@Nullable Tensor data, int root, @Nullable Tensor out) {
    Call call = planner.call(Operation.SCATTER).rootedAt(planner.checkRank(root, "root"));
    planner.select(call, Collective.SCATTER, 0, true);
    if (planner.rank() == root && out != null) {
      Tensor whole = Checks.present(data, "The root's data");
      BlockLayout rows = BlockLayout.even(Tensors.rows(whole), planner.size());
      CallPlanner.output(out, whole, rows.count(root));
      CallPlanner.checkApart(
          Span.of(out), Span.of(whole), Span.of(whole.slice(rows.start(root), rows.end(root))));
    }
    Work<Tensor> work = describe(call, data).then(described -> handOut(call, described, data, out));
    List<Span> read = planner.rank() == root ? List.of(Span.of(requireNonNull(data))) : List.of();
    return work.on(new Footprint(read, out == null ? List.of() : List.of(Span.of(out))));
  }

  private Work<Tensor> handOut(
      Call call, Span described, @Nullable Tensor data, @Nullable Tensor out) {
    ElementType type = Descriptors.type(described, 0);
    int[] shape = Descriptors.shape(described, 0);
    BlockLayout rows = BlockLayout.even(shape[0], planner.size());
    int rowSize = Shapes.rowSize(shape);
    Tensor model = Tensor.zeros(type, Shapes.withRows(shape, 0));
    Tensor result = CallPlanner.output(out, model, rows.count(planner.rank()));
    Span home = Span.of(result);
    Blocks.Locator sources = block -> null;
    if (planner.rank() == call.root()) {
      sources = CallPlanner.cut(Span.of(requireNonNull(data)), rows, rowSize);
      requireNonNull(sources.find(planner.rank())).copyTo(home);
    }
    Blocks.Locator homes = block -> block == planner.rank() ? home : null;
    Blocks blocks = Blocks.of(type, block -> rows.count(block) * rowSize, sources, homes);
    long bytes = (long) Shapes.size(shape) * type.bytes();
    return planner.move(call, planner.schedule(call, Collective.SCATTER, bytes), blocks, result);
  }

  /** The first phase of a call: the type and shape of the root's tensor. */
  private Work<Span> describe(Call call, @Nullable Tensor data) {
    Span descriptor =
        planner.rank() == call.root()
            ? Descriptors.of(List.of(Checks.present(data, "The root's data")))
            : Descriptors.blank(1);
    Schedule schedule = planner.unforced().schedule(call, Collective.BROADCAST, 0);
    return planner.move(
        call, schedule, Blocks.inPlace(descriptor.type(), block -> descriptor), descriptor);
  }
}
