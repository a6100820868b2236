package io.sparkcollectives.internal.calls;

import io.sparkcollectives.AsyncCommunicator;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank.Offload;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A view with the user's own reduceScatter and allGather, and an allReduce built from them. */
final class PluggedCommunicator extends GroupCommunicator {
  private final ReduceScatter reduceScatter;
  private final AllGather allGather;

  /** The communicator that this view wraps. It runs the other calls, and the functions get it. */
  private final GroupCommunicator plain;

  PluggedCommunicator(GroupCommunicator plain, ReduceScatter reduceScatter, AllGather allGather) {
    super(plain.planner);
    this.reduceScatter = reduceScatter;
    this.allGather = allGather;
    this.plain = plain;
  }

  @Override
  GroupCommunicator with(CallPlanner other) {
    return new PluggedCommunicator(plain.with(other), reduceScatter, allGather);
  }

  @Override
  public GroupCommunicator offloaded(Function<Communicator, Offload> connect) {
    return new PluggedCommunicator(plain.offloaded(connect), reduceScatter, allGather);
  }

  /** Replaces the plugged-in functions. The new ones also get the built-in collectives. */
  @Override
  public Communicator using(ReduceScatter otherReduceScatter, AllGather otherAllGather) {
    return plain.using(otherReduceScatter, otherAllGather);
  }

  @Override
  public AsyncCommunicator async() {
    return new AsyncView(this, planner, true);
  }

  @Override
  public Tensor allToAll(Tensor data) {
    return plain.allToAll(data);
  }

  @Override
  public void allToAllInto(Tensor data, Tensor out) {
    plain.allToAllInto(data, out);
  }

  @Override
  public void batchSendRecv(List<Transfer> transfers) {
    plain.batchSendRecv(transfers);
  }

  @Override
  public void allReduceInto(Tensor data, ReduceOp op, Tensor out) {
    int rows = Tensors.rows(Checks.present(data, "data"));
    CallPlanner.output(Checks.present(out, "out"), data, rows);
    int[] counts = BlockLayout.even(rows, size()).counts();
    allGatherVInto(reduceScatter(data, op, counts, null), counts, out.reshape(data.shape()));
  }

  @Override
  Tensor reduceScatter(Tensor data, ReduceOp op, int @Nullable [] given, @Nullable Tensor out) {
    Combiner.of(op, Checks.present(data, "data").elementType(), data.shape());
    BlockLayout rows = planner.scatteredRows(data, given);
    Tensor result = CallPlanner.output(out, data, rows.count(rank()));
    Callable<Tensor> function = () -> reduceScatter.reduceScatter(plain, data, op, rows.counts());
    return callFunction(data, result, "reduceScatter", function);
  }

  @Override
  Tensor allGather(Tensor mine, @Nullable Tensor out) {
    int[] counts = new int[size()];
    Arrays.fill(counts, Tensors.rows(Checks.present(mine, "mine")));
    Tensor result = CallPlanner.output(out, mine, (long) counts[0] * size());
    return callFunction(mine, result, "allGather", () -> allGather.allGather(plain, mine, counts));
  }

  @Override
  public void allGatherVInto(Tensor mine, int[] counts, Tensor out) {
    BlockLayout rows = planner.checkCounts(counts, "counts", out);
    Checks.present(mine, "mine");
    callFunction(mine, out, "allGather", () -> allGather.allGather(plain, mine, rows.counts()));
  }

  private Tensor callFunction(Tensor input, Tensor result, String name, Callable<Tensor> function) {
    planner.awaitTurn(MemoryAccess.of(input, result));
    return context().orFailGang(() -> copyResult(name, function.call(), result));
  }

  private static Tensor copyResult(String name, Tensor given, Tensor result) {
    Checks.present(given, "The result of the plugged-in " + name);
    if (given.elementType() != result.elementType() || given.size() != result.size()) {
      throw Checks.badArgument(
          "The plugged-in %s gave %s; expected %s.",
          name, Tensors.describe(given), Tensors.describe(result));
    }
    Span.of(given).copyTo(Span.of(result));
    return result;
  }
}
