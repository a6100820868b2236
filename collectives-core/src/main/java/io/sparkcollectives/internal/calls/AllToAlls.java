package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.BlockMemory;
import io.sparkcollectives.internal.engine.BlockMemory.Locator;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.schedule.AlgorithmTable;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Fingerprint;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Plans allToAll and allToAllV, in which each rank sends different values to each peer. */
record AllToAlls(CallPlanner planner) {
  /** Checks that the rows divide evenly among the ranks, and returns their number. */
  int checkEqualBlocks(Tensor data) {
    int rows = Tensors.rows(data);
    require(
        rows % planner.size() == 0,
        "data has %d rows; allToAll needs a multiple of %d, the number of ranks. Use allToAllV for uneven blocks.",
        rows,
        planner.size());
    return rows;
  }

  CallPlan<Tensor> allToAll(Tensor data, @Nullable Tensor out) {
    Call call = planner.call(CallKind.ALL_TO_ALL, data);
    Tensor result = CallPlanner.output(out, data, checkEqualBlocks(data));
    CallPlanner.checkApart(Span.of(data), Span.of(result), null);
    return equalBlocks(planner, call, Span.of(data), Span.of(result))
        .map(unused -> result)
        .on(MemoryAccess.of(data, result));
  }

  CallPlan<List<Tensor>> allToAllV(List<Tensor> given) {
    require(
        Checks.present(given, "parts").size() == planner.size(),
        "parts has %d tensors; expected %d, one for each rank.",
        given.size(),
        planner.size());
    given.forEach(part -> Checks.present(part, "One of the parts"));
    List<Tensor> parts = List.copyOf(given);
    ElementType type = parts.get(0).elementType();
    for (Tensor part : parts) {
      ElementType other = part.elementType();
      require(other == type, "parts mixes %s and %s; expected one type.", type, other);
    }
    Call call = planner.call(CallKind.ALL_TO_ALL_V).values(type, -1);
    planner.select(call, Collective.ALL_TO_ALL, 0, true);
    Function<List<Tensor>, CallPlan<List<Tensor>>> sendParts =
        arriving -> unevenBlocks(call, spans(parts), spans(arriving), arriving);
    Span shapes = ShapeHeaders.blank(planner.size());
    return equalBlocks(planner.unforced(), call, ShapeHeaders.of(parts), shapes)
        .map(ShapeHeaders::allocate)
        .then(sendParts)
        .on(MemoryAccess.reading(parts));
  }

  CallPlan<Tensor> allToAllV(Tensor data, int[] sendCounts, Tensor out, int[] receiveCounts) {
    BlockLayout sent = planner.checkCounts(sendCounts, "sendCounts", data);
    BlockLayout received = planner.checkCounts(receiveCounts, "receiveCounts", out);
    CallPlanner.output(out, data, received.total());
    CallPlanner.checkApart(Span.of(data), Span.of(out), null);
    int own = sendCounts[planner.rank()];
    int expected = receiveCounts[planner.rank()];
    require(own == expected, "This rank sends itself %d rows but expects %d.", own, expected);
    int rowSize = Tensors.rowSize(data);
    long rowShape = Fingerprint.of(Shapes.withRows(data.shape(), 0));
    Call call =
        planner.call(CallKind.ALL_TO_ALL_V).values(data.elementType(), -1).agreeingOn(rowShape);
    Locator leaving = CallPlanner.cut(Span.of(data), sent, rowSize);
    Locator arriving = CallPlanner.cut(Span.of(out), received, rowSize);
    return unevenBlocks(call, leaving, arriving, out).on(MemoryAccess.of(data, out));
  }

  private static Locator spans(List<Tensor> tensors) {
    return block -> Span.of(tensors.get(block));
  }

  private CallPlan<Span> equalBlocks(CallPlanner chooser, Call call, Span data, Span out) {
    int count = data.count() / planner.size();
    Schedule schedule = chooser.schedule(call, Collective.ALL_TO_ALL, data.bytes());
    Locator leaving = to -> data.slice(to * count, count);
    Locator arriving = from -> out.slice(from * count, count);
    return exchange(call, schedule, data.type(), block -> count, leaving, arriving, out);
  }

  private <R> CallPlan<R> unevenBlocks(Call call, Locator leaving, Locator arriving, R result) {
    ElementType type = requireNonNull(call.type());
    AlgorithmTable.AlgorithmRow entry =
        planner.select(call, Collective.ALL_TO_ALL, AlgorithmTable.UNKNOWN_BYTES, true);
    Schedule schedule = planner.group().schedule(entry, -1, false);
    if (entry.algorithm() == Algorithm.PAIRWISE) {
      return exchange(call, schedule, type, block -> 0, leaving, arriving, result);
    }
    // A rank that forwards blocks must learn their sizes.
    int[] own = new int[planner.size()];
    Arrays.setAll(own, to -> requireNonNull(leaving.find(to)).count());
    return new Gathers(planner)
        .shareWithAll(call, Span.of(Tensor.of(own)))
        .map(shared -> checkArrivals(shared.asTensor().toIntArray(), arriving))
        .then(
            counts ->
                exchange(call, schedule, type, block -> counts[block], leaving, arriving, result));
  }

  private int[] checkArrivals(int[] counts, Locator arriving) {
    for (int from = 0; from < planner.size(); from++) {
      int sent = counts[from * planner.size() + planner.rank()];
      int expected = requireNonNull(arriving.find(from)).count();
      if (sent != expected) {
        throw Checks.badArgument(
            "Rank %d sends %d values here, but receiveCounts expects %d.", from, sent, expected);
      }
    }
    return counts;
  }

  /** Blocks are numbered {@code source * size + destination}. The local block is copied last. */
  private <R> CallPlan<R> exchange(
      Call call,
      Schedule schedule,
      ElementType type,
      IntUnaryOperator counts,
      Locator leaving,
      Locator arriving,
      R result) {
    int self = planner.rank();
    int size = planner.size();
    Locator sources = block -> block / size == self ? leaving.find(block % size) : null;
    Locator destinations = block -> block % size == self ? arriving.find(block / size) : null;
    return planner
        .move(call, schedule, BlockMemory.of(type, counts, sources, destinations), result)
        .thenRun(
            () -> requireNonNull(leaving.find(self)).copyTo(requireNonNull(arriving.find(self))));
  }
}
