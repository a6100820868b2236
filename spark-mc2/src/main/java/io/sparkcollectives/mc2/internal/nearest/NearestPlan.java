package io.sparkcollectives.mc2.internal.nearest;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.internal.frame.Capacity;
import io.sparkcollectives.mc2.internal.search.Goal;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.catalyst.InternalRow;

/** The driver's part of one query: it replicates the items, or launches a gang that shares them. */
record NearestPlan(Goal goal, Semantics semantics, GangRequest request, boolean streaming) {
  static final String NAME = "Mc2.nearest";

  /**
   * An executor holds replicated items once exactly and once rounded, beside its tasks' batches.
   */
  private static final int REPLICAS_PER_HEAP = 5;

  PlanOperator operator() {
    return new PlanOperator(NAME, details(), this::run);
  }

  boolean needsGang() {
    return request.ranks() > 0 || request.isTraced();
  }

  private String details() {
    return "k=" + goal.k() + ", metric=" + goal.metric();
  }

  private JavaRDD<InternalRow> run(PlanOperator.Input input) {
    PlanOperator.Table items = input.others().get(0);
    Settings settings = request.settings(input.session());
    Capacity capacity = Capacity.of(input.session(), settings);
    NearestTasks tasks =
        new NearestTasks(
            goal,
            semantics,
            Side.of(goal.queryColumn(), input.schema(), 0, input.read()[0], input.kept()),
            Side.of(
                goal.itemColumn(),
                items.schema(),
                input.schema().size(),
                input.read()[1],
                input.kept()),
            (long) Float.BYTES * capacity.batchElements(settings, ElementType.FLOAT32),
            input.metrics());
    if (needsGang()) {
      return inRing(input, items, tasks);
    }
    long limit =
        Math.min(
            capacity.heap() / REPLICAS_PER_HEAP,
            settings.get(Mc2Settings.WEIGHT_MEMORY).orElse(Long.MAX_VALUE));
    Rank task = request.alone(NAME, input.session());
    Optional<Replicas> replicas =
        Replicas.write(
            items.rows().mapPartitionsWithIndex((i, rows) -> tasks.itemPages(task, rows, i), false),
            limit);
    if (replicas.isEmpty()) {
      require(
          !streaming,
          "%s cannot run on a stream with items of over %,d bytes, which need a gang; call it in foreachBatch.",
          NAME,
          limit);
      return inRing(input, items, tasks);
    }
    input.describe().accept(details() + ", layout=REPLICATED");
    UUID key = UUID.randomUUID();
    long bytes = 2 * replicas.get().bytes();
    ExecutorWeights.Budget budget =
        new ExecutorWeights.Budget(
            Math.min(capacity.budget().bytes(), capacity.heap() / REPLICAS_PER_HEAP), false);
    return replicas
        .get()
        .pages()
        .mapPartitions(
            input.rows(), (rows, pages) -> tasks.replicated(task, key, bytes, budget, rows, pages));
  }

  private JavaRDD<InternalRow> inRing(
      PlanOperator.Input input, PlanOperator.Table items, NearestTasks tasks) {
    int wanted = input.session().sparkContext().defaultParallelism();
    GangJob<InternalRow> gang = input.gang(NAME, request).preferring(wanted);
    input.describe().accept(details() + ", layout=RING, ranks=" + gang.ranks());
    // The queries are placed last, because that decides the result's partitions.
    return gang.place(
            (queries, ranks) ->
                Placement.zip(
                    List.of(
                        ranks.inOrder(items.rows(), items.schema()),
                        ranks.inOrder(queries, input.schema()))))
        .lazy((comm, tables) -> tasks.inRing(comm, tables.iterator()), tasks.output());
  }
}
