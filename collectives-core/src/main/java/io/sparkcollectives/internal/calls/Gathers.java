package io.sparkcollectives.internal.calls;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.BlockMemory;
import io.sparkcollectives.internal.engine.BlockMemory.Locator;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Plans allGather and gather, which collect every rank's values on all ranks or at a root. */
record Gathers(CallPlanner planner) {
  CallPlan<Tensor> allGather(Tensor mine, @Nullable Tensor out) {
    Call call = planner.call(CallKind.ALL_GATHER, mine);
    Tensor result = CallPlanner.output(out, mine, (long) Tensors.rows(mine) * planner.size());
    BlockLayout oneEach = BlockLayout.even(planner.size(), planner.size());
    return join(call, mine, result, oneEach, (int) mine.size());
  }

  CallPlan<Tensor> allGatherV(Tensor mine, int[] counts, Tensor out) {
    BlockLayout rows = planner.checkCounts(counts, "counts", out);
    int rowSize = Tensors.rowSize(out);
    if (Checks.present(mine, "mine").elementType() != out.elementType()
        || mine.size() != (long) counts[planner.rank()] * rowSize) {
      throw Checks.badArgument(
          "mine is %s; expected %d rows of out, which is %s.",
          Tensors.describe(mine), counts[planner.rank()], Tensors.describe(out));
    }
    Call call = planner.call(CallKind.ALL_GATHER_V, out).agreeingOn(rows.fingerprint());
    return join(call, mine, out, rows, rowSize);
  }

  private CallPlan<Tensor> join(
      Call call, Tensor mine, Tensor result, BlockLayout rows, int rowSize) {
    Span whole = Span.of(result);
    Schedule schedule = planner.schedule(call, Collective.ALL_GATHER, whole.bytes());
    return collect(call, schedule, mine, result, CallPlanner.cut(whole, rows, rowSize));
  }

  /** Puts {@code mine} into its block of the result, and receives the other blocks. */
  private CallPlan<Tensor> collect(
      Call call, Schedule schedule, Tensor mine, Tensor result, Locator blocks) {
    Span given = Span.of(mine);
    Span own = requireNonNull(blocks.find(planner.rank()));
    CallPlanner.checkApart(given, Span.of(result), own);
    if (given.storage().isArray()) {
      return planner
          .move(call, schedule, BlockMemory.inPlace(own.type(), blocks), result)
          .on(MemoryAccess.of(mine, result), () -> given.copyTo(own));
    }
    // Peers read the input in place, so they need not wait for the local copy.
    BlockMemory sent =
        BlockMemory.of(
            own.type(), block -> 0, block -> block == planner.rank() ? given : null, blocks);
    return planner
        .move(call, schedule, sent, result)
        .thenRun(() -> given.copyTo(own))
        .on(MemoryAccess.of(mine, result));
  }

  CallPlan<List<Tensor>> allGatherV(Tensor mine) {
    Call call =
        planner.call(CallKind.ALL_GATHER_V).values(Checks.present(mine, "mine").elementType(), -1);
    planner.select(call, Collective.ALL_GATHER, 0, true);
    return shareWithAll(call, ShapeHeaders.of(List.of(mine)))
        .then(
            shapes -> {
              List<Tensor> all = ShapeHeaders.allocate(shapes);
              Span.of(mine).copyTo(Span.of(all.get(planner.rank())));
              long bytes = all.stream().mapToLong(tensor -> Span.of(tensor).bytes()).sum();
              return planner.moveInto(
                  call, planner.schedule(call, Collective.ALL_GATHER, bytes), all);
            })
        .on(MemoryAccess.reading(mine));
  }

  /** Plans an allGather of a few ints from each rank, as the first phase of another call. */
  CallPlan<Span> shareWithAll(Call call, Span mine) {
    Span all = Span.allocate(mine.type(), Math.multiplyExact(mine.count(), planner.size()));
    mine.copyTo(0, all, planner.rank() * mine.count(), mine.count());
    BlockMemory blocks =
        BlockMemory.inPlace(mine.type(), block -> all.slice(block * mine.count(), mine.count()));
    return planner.move(
        call, planner.unforced().schedule(call, Collective.ALL_GATHER, all.bytes()), blocks, all);
  }

  CallPlan<Tensor> gatherInto(Tensor mine, int root, @Nullable Tensor out) {
    return gather(
        mine, root, planner.rank() == root ? Checks.present(out, "The root's out") : null);
  }

  CallPlan<Tensor> gather(Tensor mine, int root, @Nullable Tensor out) {
    Call call = planner.call(CallKind.GATHER, mine).rootedAt(planner.checkRank(root, "root"));
    Span input = Span.of(mine);
    Schedule schedule = planner.schedule(call, Collective.GATHER, input.bytes() * planner.size());
    if (planner.rank() != root) {
      return planner
          .move(call, schedule, relay(input, block -> input.count()), Tensors.zerosLike(mine, 0))
          .on(MemoryAccess.reading(mine));
    }
    Tensor result = CallPlanner.output(out, mine, (long) Tensors.rows(mine) * planner.size());
    Locator blocks = block -> Span.of(result).slice(block * input.count(), input.count());
    return collect(call, schedule, mine, result, blocks);
  }

  /** Gathers bytes of any length from each rank. The other ranks get an empty list. */
  CallPlan<List<Tensor>> gatherBytes(Tensor mine, int root) {
    Call call = planner.call(CallKind.GATHER).rootedAt(planner.checkRank(root, "root"));
    planner.select(call, Collective.GATHER, 0, true);
    return shareWithAll(call, Span.of(Tensor.of(new int[] {(int) mine.size()})))
        .then(lengths -> gatherBytes(call, mine, lengths.asTensor().toIntArray()));
  }

  private CallPlan<List<Tensor>> gatherBytes(Call call, Tensor mine, int[] lengths) {
    long bytes = Arrays.stream(lengths).asLongStream().sum();
    Schedule schedule = planner.schedule(call, Collective.GATHER, bytes);
    if (planner.rank() != call.root()) {
      return planner.move(call, schedule, relay(Span.of(mine), block -> lengths[block]), List.of());
    }
    Tensor[] all = new Tensor[lengths.length];
    Arrays.setAll(all, r -> r == call.root() ? mine : Tensor.zeros(ElementType.INT8, lengths[r]));
    return planner.moveInto(call, schedule, List.of(all));
  }

  /** The memory of a rank that is not the root: other ranks' blocks pass through scratch space. */
  private BlockMemory relay(Span own, IntUnaryOperator counts) {
    return BlockMemory.of(
        own.type(), counts, block -> block == planner.rank() ? own : null, block -> null);
  }
}
