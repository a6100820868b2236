package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Topology;
import io.sparkcollectives.internal.engine.Blocks;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.Engine;
import io.sparkcollectives.internal.engine.Footprint;
import io.sparkcollectives.internal.engine.Operation;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.engine.Request;
import io.sparkcollectives.internal.engine.Work;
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
 * What every call needs to turn its arguments into work: the group, the forced algorithm, and the
 * checks that several calls share.
 *
 * @param label the call that the user made, where this one is only a part of it
 */
record CallPlanner(Group group, Algorithm algorithm, @Nullable Operation label) {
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
  <R> Request<R> request(Work<R> work) {
    return new Request<>(engine(), group.collectives, work, false);
  }

  /** A request that can run any number of times. The plan must have one phase. */
  <R> Request<R> reusableRequest(Work<R> work) {
    return new Request<>(engine(), group.collectives, work, true);
  }

  CallPlanner labelled(Operation outer) {
    return new CallPlanner(group, algorithm, label == null ? outer : label);
  }

  CallPlanner unforced() {
    return new CallPlanner(group, Algorithm.AUTO, label);
  }

  Call call(Operation operation) {
    return Call.of(label == null ? operation : label).using(algorithm);
  }

  /** A call in which all ranks have a tensor of this type and shape. */
  Call call(Operation operation, Tensor data) {
    return call(operation)
        .values(Checks.present(data, "data").elementType(), data.size())
        .agreeingOn(Fingerprint.of(data.shape()));
  }

  AlgorithmTable.Entry select(Call call, Collective collective, long bytes, boolean commutative) {
    String name = call.operation().label();
    return AlgorithmTable.select(
        name, collective, algorithm, size(), bytes, group.sharesMemory, commutative);
  }

  Schedule schedule(Call call, Collective collective, long bytes) {
    return schedule(call, collective, bytes, true, true);
  }

  Schedule schedule(Call call, Collective collective, long bytes, ReduceOp op) {
    boolean builtIn = op.reducer().isEmpty();
    boolean exact =
        builtIn
            && (requireNonNull(call.type()).isInteger()
                || op.equals(ReduceOp.MIN)
                || op.equals(ReduceOp.MAX));
    return schedule(call, collective, bytes, op.isCommutative(), exact);
  }

  /** The hosts decide the order of a reduction only if that cannot show, or the user allows it. */
  private Schedule schedule(
      Call call, Collective collective, long bytes, boolean commutative, boolean exact) {
    boolean byHost =
        algorithm == Algorithm.AUTO
            && commutative
            && group.hosts.helpWith(collective)
            && (exact || !group.context.settings().isReproducible());
    AlgorithmTable.Entry entry =
        byHost
            ? group.hosts.select(collective, bytes)
            : select(call, collective, bytes, commutative);
    boolean rooted = collective != Collective.ALL_GATHER && collective != Collective.BARRIER;
    return group.schedule(entry, rooted ? call.root() : -1, byHost);
  }

  /** One schedule that reduces nothing. */
  <R> Work<R> move(Call call, Schedule schedule, Blocks blocks, R result) {
    return new Work.Phase<>(call, schedule, blocks, null, () -> new Work.Done<>(result));
  }

  /** Like {@link #move}, for a call whose received blocks arrive in their final place. */
  Work<List<Tensor>> moveInto(Call call, Schedule schedule, List<Tensor> blocks) {
    Blocks memory =
        Blocks.inPlace(blocks.get(0).elementType(), block -> Span.of(blocks.get(block)));
    return move(call, schedule, memory, blocks);
  }

  /** Empty messages that carry only the call's header, so that all ranks compare it. */
  Work<Boolean> agree(Call call) {
    Span nothing = Span.allocate(ElementType.INT8, 0);
    Blocks blocks = Blocks.inPlace(ElementType.INT8, block -> nothing);
    return move(call, schedule(call, Collective.BARRIER, 0), blocks, true);
  }

  /** For a call that touches its tensors on the caller's thread, and not as work. */
  void awaitTurn(Footprint footprint) {
    engine().awaitTurn(group.collectives, footprint);
  }

  /** One message to or from a peer. */
  <R> Work<R> transfer(Call call, int peer, boolean sending, Span span, R result) {
    Step step = sending ? Step.send(peer, 0) : Step.receive(peer, Step.Merge.OVERWRITE, 0);
    return move(
        call, new Schedule(1, List.of(step)), Blocks.inPlace(span.type(), block -> span), result);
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

  /** Rows per rank, which must add up to the tensor's. */
  BlockLayout checkCounts(int[] counts, String name, Tensor tensor) {
    require(
        Checks.present(counts, name).length == size(),
        "%s has %d entries; expected %d, one for each rank.",
        name,
        counts.length,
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

  /** The caller's tensor if it can hold {@code rows} rows like the model's, or else a new one. */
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

  /** A tensor may be its own block of the other, as in MPI's in-place calls, but no other part. */
  static void checkApart(Span part, Span whole, @Nullable Span ownBlock) {
    require(
        !part.overlaps(whole) || (ownBlock != null && part.isSame(ownBlock)),
        "The input and out overlap; expected separate tensors%s.",
        ownBlock == null ? "" : ", or exactly this rank's own block");
  }

  static Blocks.Locator cut(Span data, BlockLayout rows, int rowSize) {
    return block -> data.slice(rows.start(block) * rowSize, rows.count(block) * rowSize);
  }
}
