package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Topology;
import io.sparkcollectives.internal.engine.BlockMemory;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.Engine;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.engine.Request;
import io.sparkcollectives.internal.schedule.AlgorithmTable;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Fingerprint;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What every call needs to turn its arguments into a {@link CallPlan}: the group, the forced
 * algorithm, and the argument checks that several calls share.
 *
 * @param label the call that the user made, if the planned call is only a part of it
 */
record CallPlanner(RankGroup group, Algorithm algorithm, @Nullable CallKind label) {
  int rank() {
    return group.rank;
  }

  int size() {
    return group.size();
  }

  RankContext context() {
    return group.context;
  }

  Engine engine() {
    return group.context.engine();
  }

  /** A request that runs once, in the group's queue of collectives. */
  <R> Request<R> request(CallPlan<R> plan) {
    return new Request<>(engine(), group.collectives, plan, false);
  }

  /** A request that can run any number of times. The plan must have one phase. */
  <R> Request<R> reusableRequest(CallPlan<R> plan) {
    return new Request<>(engine(), group.collectives, plan, true);
  }

  CallPlanner labelled(CallKind outer) {
    return new CallPlanner(group, algorithm, label == null ? outer : label);
  }

  CallPlanner unforced() {
    return new CallPlanner(group, Algorithm.AUTO, label);
  }

  Call call(CallKind kind) {
    return Call.of(label == null ? kind : label).using(algorithm);
  }

  /** Describes a call in which all ranks have a tensor of this type and shape. */
  Call call(CallKind kind, Tensor data) {
    return call(kind)
        .values(Checks.present(data, "data").elementType(), data.size())
        .agreeingOn(Fingerprint.of(data.shape()));
  }

  AlgorithmTable.AlgorithmRow select(
      Call call, Collective collective, long bytes, boolean commutative) {
    String name = call.kind().label();
    return AlgorithmTable.select(
        name, collective, algorithm, size(), bytes, group.sharesMemory, commutative);
  }

  Schedule schedule(Call call, Collective collective, long bytes) {
    return schedule(call, collective, bytes, true, true);
  }

  Schedule schedule(Call call, Collective collective, long bytes, ReduceOp op) {
    boolean selects = op.equals(ReduceOp.MIN) || op.equals(ReduceOp.MAX);
    boolean exact = selects || (op.reducer().isEmpty() && requireNonNull(call.type()).isInteger());
    return schedule(call, collective, bytes, op.isCommutative(), exact);
  }

  /** Reduces host by host only if the order cannot change the result, or the user allows it. */
  private Schedule schedule(
      Call call, Collective collective, long bytes, boolean commutative, boolean exact) {
    boolean byHost =
        algorithm == Algorithm.AUTO
            && commutative
            && group.hosts.helpsWith(collective)
            && (exact || !group.context.settings().isReproducible());
    AlgorithmTable.AlgorithmRow entry =
        byHost
            ? group.hosts.select(collective, bytes)
            : select(call, collective, bytes, commutative);
    boolean rooted = collective != Collective.ALL_GATHER && collective != Collective.BARRIER;
    return group.schedule(entry, rooted ? call.root() : -1, byHost);
  }

  /** Plans one schedule that moves data and reduces nothing. */
  <R> CallPlan<R> move(Call call, Schedule schedule, BlockMemory blocks, R result) {
    return new CallPlan.Phase<>(call, schedule, blocks, null, () -> new CallPlan.Done<>(result));
  }

  /** Like {@link #move}, with a tensor for each block. The result is the list of them. */
  CallPlan<List<Tensor>> moveInto(Call call, Schedule schedule, List<Tensor> blocks) {
    BlockMemory memory =
        BlockMemory.inPlace(blocks.get(0).elementType(), block -> Span.of(blocks.get(block)));
    return move(call, schedule, memory, blocks);
  }

  /** Plans a barrier. Its messages carry only the call's header, which all ranks compare. */
  CallPlan<Boolean> agree(Call call) {
    Span nothing = Span.allocate(ElementType.INT8, 0);
    BlockMemory blocks = BlockMemory.inPlace(ElementType.INT8, block -> nothing);
    return move(call, schedule(call, Collective.BARRIER, 0), blocks, true);
  }

  /** Waits for earlier calls on this memory. For a call that runs outside the engine. */
  void awaitTurn(MemoryAccess access) {
    engine().awaitTurn(group.collectives, access);
  }

  /** Plans one message to or from a peer. */
  <R> CallPlan<R> transfer(Call call, int peer, boolean sending, Span span, R result) {
    Step step = sending ? Step.send(peer, 0) : Step.receive(peer, Step.Merge.OVERWRITE, 0);
    BlockMemory blocks = BlockMemory.inPlace(span.type(), block -> span);
    return move(call, new Schedule(1, List.of(step)), blocks, result);
  }

  int checkRank(int value, String name) {
    if (value < 0 || value >= size()) {
      throw Checks.badArgument("%s is %d; expected a rank from 0 to %d.", name, value, size() - 1);
    }
    return value;
  }

  Topology checkTopology(Topology topology) {
    require(
        Checks.present(topology, "topology").size() == size(),
        "The topology has %d ranks; expected %d, the communicator's size.",
        topology.size(),
        size());
    require(
        algorithm == Algorithm.AUTO,
        "A topology is an algorithm of its own and cannot be combined with %s. Only AUTO serves.",
        algorithm);
    return topology;
  }

  /** The rows that each rank gets of a reduceScatter; an even split if there are no counts. */
  BlockLayout scatteredRows(Tensor data, int @Nullable [] counts) {
    return counts == null
        ? BlockLayout.even(Tensors.rows(data), size())
        : checkCounts(counts, "counts", data);
  }

  /** Checks that there is a count of rows for each rank, and that they add up to the tensor's. */
  BlockLayout checkCounts(int[] counts, String name, Tensor tensor) {
    int entries = Checks.present(counts, name).length;
    require(
        entries == size(),
        "%s has %d entries; expected %d, one for each rank.",
        name,
        entries,
        size());
    int rows = Tensors.rows(Checks.present(tensor, "The tensor for " + name));
    if (Arrays.stream(counts).anyMatch(count -> count < 0)
        || Arrays.stream(counts).asLongStream().sum() != rows) {
      throw Checks.badArgument(
          "%s is %s; expected counts of 0 or more that add up to %d, the rows of the tensor.",
          name, Arrays.toString(counts), rows);
    }
    return BlockLayout.of(counts);
  }

  /** Checks that {@code out} holds {@code rows} rows like the model's; allocates it if null. */
  static Tensor output(@Nullable Tensor out, Tensor model, long rows) {
    if (out == null) {
      return Tensors.zerosLike(model, rows);
    }
    long expected = rows * Tensors.rowSize(model);
    if (out.elementType() != model.elementType() || out.size() != expected) {
      throw Checks.badArgument(
          "out is %s; expected %d %s values.",
          Tensors.describe(out), expected, model.elementType());
    }
    return out;
  }

  /** Refuses overlapping tensors, unless one is this rank's block of the other, as MPI allows. */
  static void checkApart(Span part, Span whole, @Nullable Span ownBlock) {
    require(
        !part.overlaps(whole) || (ownBlock != null && part.isSame(ownBlock)),
        "The input and out overlap; expected separate tensors%s.",
        ownBlock == null ? "" : ", or exactly this rank's own block");
  }

  static BlockMemory.Locator cut(Span data, BlockLayout rows, int rowSize) {
    return block -> data.slice(rows.start(block) * rowSize, rows.count(block) * rowSize);
  }
}
