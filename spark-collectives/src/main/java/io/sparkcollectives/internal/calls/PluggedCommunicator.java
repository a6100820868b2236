package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.AsyncCommunicator;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.Footprint;
import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Partition;
import java.util.Arrays;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** A view with the user's own reduceScatter and allGather, and an allReduce built from them. */
final class PluggedCommunicator extends GroupCommunicator {
  private final ReduceScatter reduceScatter;
  private final AllGather allGather;
  private final Communicator plain;

  PluggedCommunicator(Planner planner, ReduceScatter reduceScatter, AllGather allGather) {
    super(planner);
    this.reduceScatter = reduceScatter;
    this.allGather = allGather;
    this.plain = new GroupCommunicator(planner);
  }

  @Override
  public AsyncCommunicator async() {
    return new AsyncView(planner, true);
  }

  @Override
  public void allReduceInto(Tensor data, ReduceOp op, Tensor out) {
    int rows = Tensors.rows(Checks.present(data, "data"));
    Planner.output(Checks.present(out, "out"), data, rows);
    int[] counts = Partition.even(rows, size()).counts();
    allGatherVInto(reduceScatter(data, op, counts, null), counts, out.reshape(data.shape()));
  }

  @Override
  Tensor reduceScatter(Tensor data, ReduceOp op, int @Nullable [] given, @Nullable Tensor out) {
    Combiner.of(op, Checks.present(data, "data").elementType(), data.shape());
    Partition rows =
        given == null
            ? Partition.even(Tensors.rows(data), size())
            : planner.checkCounts(given, "counts", data);
    Tensor result = Planner.output(out, data, rows.count(rank()));
    return fill(
        data,
        result,
        "reduceScatter",
        () -> reduceScatter.reduceScatter(plain, data, op, rows.counts()));
  }

  @Override
  Tensor allGather(Tensor mine, @Nullable Tensor out) {
    int[] counts = new int[size()];
    Arrays.fill(counts, Tensors.rows(Checks.present(mine, "mine")));
    Tensor result = Planner.output(out, mine, (long) counts[0] * size());
    return fill(mine, result, "allGather", () -> allGather.allGather(plain, mine, counts));
  }

  @Override
  public void allGatherVInto(Tensor mine, int[] counts, Tensor out) {
    Partition rows = planner.checkCounts(counts, "counts", out);
    fill(
        Checks.present(mine, "mine"),
        out,
        "allGather",
        () -> allGather.allGather(plain, mine, rows.counts()));
  }

  private Tensor fill(Tensor input, Tensor result, String name, Callable<Tensor> function) {
    planner.awaitTurn(Footprint.of(input, result));
    return planner
        .group()
        .context
        .orFailGang(
            () -> {
              Tensor given =
                  Checks.present(function.call(), "The result of the plugged-in " + name);
              require(
                  given.elementType() == result.elementType() && given.size() == result.size(),
                  "The plugged-in %s gave %s; expected %s.",
                  name,
                  Tensors.describe(given),
                  Tensors.describe(result));
              Tensors.span(given).copyTo(Tensors.span(result));
              return result;
            });
  }
}
