package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;

import com.google.common.primitives.Primitives;
import io.sparkcollectives.Algorithm;
import io.sparkcollectives.AsyncCommunicator;
import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Metrics;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.SparseTensor;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Topology;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.control.diagnosis.MismatchDetector;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.rank.RankIdentity;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.objects.ObjectCodec;
import io.sparkcollectives.internal.objects.ObjectStreams;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.transport.Allocator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.Checkpointer;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Rank.Offload;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The blocking calls: each makes its plan and has the engine run it on the caller's thread.
 * Subclasses are views, which outlast a further view or a split.
 */
public class GroupCommunicator implements Rank.Backend {
  private static final String USERS_STATE = "state";

  final CallPlanner planner;

  GroupCommunicator(CallPlanner planner) {
    this.planner = planner;
  }

  /** The communicator of the whole gang. All ranks must have joined. */
  public static Communicator world(RankContext context, ObjectCodec codec) {
    RankIdentity identity = context.member().identity();
    int[] everyone = IntStream.range(0, identity.spec().size()).toArray();
    RankGroup group = new RankGroup(context, codec, 0, everyone, identity.rank());
    return new GroupCommunicator(new CallPlanner(group, Algorithm.AUTO, null));
  }

  /** Like {@link Rank#of}, for the layers that launch ranks. */
  public static RankContext contextOf(Communicator comm) {
    return (RankContext) Rank.of(comm);
  }

  @Override
  public Rank context() {
    return planner.context();
  }

  @Override
  public Communicator builtIn() {
    boolean isView = getClass() != GroupCommunicator.class || planner.algorithm() != Algorithm.AUTO;
    return isView ? new GroupCommunicator(planner.unforced()) : this;
  }

  @Override
  public long machine() {
    return planner.context().member().machine();
  }

  @Override
  public Checkpointer checkpointer() {
    return new CheckpointCalls(planner.unforced());
  }

  @Override
  public boolean sharesMemory() {
    return planner.group().sharesMemory;
  }

  @Override
  public GroupCommunicator offloaded(Function<Communicator, Offload> connect) {
    return OffloadedCommunicator.connected(planner.unforced(), connect);
  }

  @Override
  public CollectiveException mismatch(String one, String itsCall, String other, String otherCall) {
    String text = MismatchDetector.disagreement(one, itsCall, other, otherCall);
    return planner.context().member().abort(Failure.Kind.FATAL, text);
  }

  /** Copies this view for another group or algorithm. */
  GroupCommunicator with(CallPlanner other) {
    return new GroupCommunicator(other);
  }

  private <R> R run(CallPlan<R> plan) {
    return planner.engine().run(planner.request(plan));
  }

  @Override
  public int rank() {
    return planner.rank();
  }

  @Override
  public int size() {
    return planner.size();
  }

  @Override
  public Communicator using(Algorithm algorithm) {
    return with(new CallPlanner(planner.group(), Checks.present(algorithm, "algorithm"), null));
  }

  @Override
  public Communicator using(ReduceScatter reduceScatter, AllGather allGather) {
    return new PluggedCommunicator(
        this,
        Checks.present(reduceScatter, "reduceScatter"),
        Checks.present(allGather, "allGather"));
  }

  @Override
  public AsyncCommunicator async() {
    return new AsyncView(this, planner, false);
  }

  @Override
  public Communicator split(int color, int key) {
    return run(planSplit(color, key));
  }

  /** Drops a forced algorithm, because one that suits a group may not suit its parts. */
  CallPlan<Communicator> planSplit(int color, int key) {
    Span mine = Span.of(Tensor.of(new int[] {color, key}));
    return new Gathers(planner)
        .shareWithAll(Call.of(CallKind.SPLIT), mine)
        .map(all -> planner.group().child(color, all.asTensor().toIntArray()))
        .map(child -> with(new CallPlanner(child, Algorithm.AUTO, null)));
  }

  @Override
  public Tensor allocate(ElementType type, int... shape) {
    int[] own = Checks.present(shape, "shape").clone();
    Allocator allocator = planner.context().allocator();
    return allocator.allocate(Checks.present(type, "type"), Shapes.size(own)).whole().asTensor(own);
  }

  @Override
  public void allReduce(Tensor data, ReduceOp op) {
    allReduceInto(Checks.present(data, "data"), op, data);
  }

  @Override
  public void allReduceInto(Tensor data, ReduceOp op, Tensor out) {
    boolean inPlace =
        Span.of(Checks.present(data, "data")).isSame(Span.of(Checks.present(out, "out")));
    if (!inPlace
        || !planner.group().allReduces.allReduce(planner, data, Checks.present(op, "op"))) {
      run(new Reductions(planner).allReduce(data, op, out));
    }
  }

  @Override
  public SparseTensor allReduceSparse(SparseTensor data, ReduceOp op) {
    return run(new SparseAllReduce(planner, data, op).plan());
  }

  Tensor reduceScatter(Tensor data, ReduceOp op, int @Nullable [] counts, @Nullable Tensor out) {
    return run(new Reductions(planner).reduceScatter(data, op, counts, out));
  }

  @Override
  public Tensor reduceScatter(Tensor data, ReduceOp op) {
    return reduceScatter(data, op, null, null);
  }

  @Override
  public Tensor reduceScatter(Tensor data, ReduceOp op, int[] counts) {
    return reduceScatter(data, op, Checks.present(counts, "counts"), null);
  }

  @Override
  public void reduceScatterInto(Tensor data, ReduceOp op, Tensor out) {
    reduceScatter(data, op, null, Checks.present(out, "out"));
  }

  @Override
  public void reduceScatterInto(Tensor data, ReduceOp op, int[] counts, Tensor out) {
    reduceScatter(data, op, Checks.present(counts, "counts"), Checks.present(out, "out"));
  }

  Tensor allGather(Tensor mine, @Nullable Tensor out) {
    return run(new Gathers(planner).allGather(mine, out));
  }

  @Override
  public Tensor allGather(Tensor mine) {
    return allGather(mine, null);
  }

  @Override
  public void allGatherInto(Tensor mine, Tensor out) {
    allGather(mine, Checks.present(out, "out"));
  }

  @Override
  public List<Tensor> allGatherV(Tensor mine) {
    return run(new Gathers(planner).allGatherV(mine));
  }

  @Override
  public void allGatherVInto(Tensor mine, int[] counts, Tensor out) {
    run(new Gathers(planner).allGatherV(mine, counts, out));
  }

  @Override
  public Tensor allToAll(Tensor data) {
    return run(new AllToAlls(planner).allToAll(data, null));
  }

  @Override
  public void allToAllInto(Tensor data, Tensor out) {
    run(new AllToAlls(planner).allToAll(data, Checks.present(out, "out")));
  }

  @Override
  public List<Tensor> allToAllV(List<Tensor> parts) {
    return run(new AllToAlls(planner).allToAllV(parts));
  }

  @Override
  public void allToAllVInto(Tensor data, int[] sendCounts, Tensor out, int[] receiveCounts) {
    run(new AllToAlls(planner).allToAllV(data, sendCounts, out, receiveCounts));
  }

  @Override
  public void broadcast(Tensor data, int root) {
    run(new Scatters(planner).broadcast(data, root));
  }

  @Override
  public void broadcast(Tensor data, Topology topology) {
    run(new Scatters(planner).broadcast(data, topology));
  }

  @Override
  public void reduce(Tensor data, ReduceOp op, int root) {
    run(new Reductions(planner).reduce(data, op, root));
  }

  @Override
  public void reduce(Tensor data, ReduceOp op, Topology topology) {
    run(new Reductions(planner).reduce(data, op, topology));
  }

  @Override
  public Tensor gather(Tensor mine, int root) {
    return run(new Gathers(planner).gather(mine, root, null));
  }

  @Override
  public void gatherInto(Tensor mine, int root, @Nullable Tensor out) {
    run(new Gathers(planner).gatherInto(mine, root, out));
  }

  @Override
  public Tensor scatter(@Nullable Tensor data, int root) {
    return run(new Scatters(planner).scatter(data, root, null));
  }

  @Override
  public void scatterInto(@Nullable Tensor data, int root, Tensor out) {
    run(new Scatters(planner).scatter(data, root, Checks.present(out, "out")));
  }

  @Override
  public void scan(Tensor data, ReduceOp op) {
    run(new Reductions(planner).scan(data, op));
  }

  @Override
  public void barrier() {
    run(planner.agree(planner.call(CallKind.BARRIER)));
  }

  @Override
  public void batchSendRecv(List<Transfer> transfers) {
    planner.engine().runAll(TransferBatch.requests(planner, transfers));
  }

  @Override
  public <T> T broadcastObject(@Nullable T value, int root) {
    return run(new ObjectCalls(planner, true).broadcast(value, root));
  }

  @Override
  public <T> List<T> allGatherObjects(T value) {
    return run(new ObjectCalls(planner, true).allGather(value));
  }

  @Override
  public <T> List<T> gatherObjects(T value, int root) {
    return run(new ObjectCalls(planner, true).gather(value, root));
  }

  @Override
  public <T> T allReduceObject(T value, Merger<T> merger) {
    return run(new ObjectCalls(planner, true).allReduce(value, merger));
  }

  @Override
  public Metrics metrics() {
    return planner.context().callLog().report(false);
  }

  @Override
  public void log(String line) {
    planner.context().log(Checks.present(line, "line"));
  }

  @Override
  public void progress(long done, long total, Map<String, ?> values) {
    require(
        done >= 0 && total > 0,
        "progress is %d of %d; expected 0 or more of 1 or more.",
        done,
        total);
    String text =
        Checks.present(values, "values").entrySet().stream()
            .map(each -> each.getKey() + " " + shown(each.getValue()))
            .collect(Collectors.joining(", "));
    planner.context().progress(done, total, text);
  }

  private static String shown(@Nullable Object value) {
    return value instanceof Double || value instanceof Float
        ? String.format(Locale.ROOT, "%.6g", ((Number) value).doubleValue())
        : String.valueOf(value);
  }

  @Override
  public void checkpoint(@Nullable Object state) {
    Object kept = rank() == 0 ? Checks.present(state, "state") : "";
    usersCheckpointer()
        .save(USERS_STATE, out -> ObjectStreams.write(kept, out, planner.group().codec));
  }

  @Override
  public <T> Optional<T> restore(Class<T> type) {
    Class<T> boxed = Primitives.wrap(Checks.present(type, "type"));
    return usersCheckpointer()
        .restore(USERS_STATE, in -> ObjectStreams.read(in, planner.group().codec))
        .map(
            state -> {
              require(
                  boxed.isInstance(state),
                  "The checkpoint is a %s; expected a %s.",
                  state.getClass().getTypeName(),
                  type.getTypeName());
              return boxed.cast(state);
            });
  }

  private Checkpointer usersCheckpointer() {
    require(
        planner.group().isWorld(),
        "This communicator is from a split; expected the gang's own, because a gang has one checkpoint.");
    return checkpointer();
  }

  @Override
  public String toString() {
    return "Communicator(rank " + rank() + " of " + size() + ")";
  }
}
