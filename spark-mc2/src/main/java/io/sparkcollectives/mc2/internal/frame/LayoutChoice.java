package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.spi.Rank;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Chooses between copying an operator's side data (weights, or the items of a search) to every
 * executor, and sharding them over a gang.
 *
 * @param call the operator's name, for Spark's UI and for errors
 * @param onHeap whether a copy lives on the heap. Prepared weights live outside it
 */
public record LayoutChoice(
    String call, Layout wanted, GangRequest request, boolean onHeap, boolean streaming) {
  /** Runs a query in plain tasks, with a copy of the side data on each executor. */
  public interface Replicator {
    /** Returns empty if the copy would take more than {@code limit} bytes. */
    Optional<JavaRDD<InternalRow>> within(long limit, Rank task);
  }

  public MemoryLimits memory(SparkSession session) {
    return MemoryLimits.of(session, request.settings(session));
  }

  /**
   * Predicts whether queries will replicate, and refuses a stream if they will not.
   *
   * @param bytes the size of a copy, or 0 if it is not known yet
   */
  public boolean checkPlan(Dataset<?> rows, long bytes) {
    boolean replicates = !needsGang() && bytes <= limit(rows.sparkSession());
    if (!replicates) {
      PlanOperator.refuseStream(
          rows, call + (onHeap ? " with a gang" : " in a layout other than REPLICATED"));
    }
    return replicates;
  }

  /** Runs one query: replicated if the side data fit, and else in a gang. */
  public JavaRDD<InternalRow> run(
      PlanOperator.Input input,
      Replicator replicated,
      Function<GangJob<InternalRow>, JavaRDD<InternalRow>> sharded) {
    // A stream has no gang to fall back on, but weights beyond the budget can stay on the heap.
    long limit = streaming && !onHeap ? Long.MAX_VALUE : limit(input.session());
    Optional<JavaRDD<InternalRow>> result =
        needsGang()
            ? Optional.empty()
            : replicated.within(limit, request.alone(call, input.session()));
    require(
        result.isPresent() || !streaming,
        "%s cannot run on a stream with items of over %,d bytes, which need a gang; call it in foreachBatch.",
        call,
        limit);
    return result.orElseGet(() -> sharded.apply(input.gang(call, request)));
  }

  /** Whether the call asks for a gang, whatever the size of its side data. */
  private boolean needsGang() {
    return wanted == Layout.AUTO
        ? request.ranks() > 0 || request.isTraced()
        : wanted != Layout.REPLICATED;
  }

  private long limit(SparkSession session) {
    if (wanted == Layout.REPLICATED) {
      return Long.MAX_VALUE;
    }
    return onHeap ? memory(session).heapReplica() : memory(session).budget().bytes();
  }
}
