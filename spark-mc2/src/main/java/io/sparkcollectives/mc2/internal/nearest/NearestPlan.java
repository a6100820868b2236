package io.sparkcollectives.mc2.internal.nearest;

import static io.sparkcollectives.spi.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.mc2.internal.frame.Capacity;
import io.sparkcollectives.mc2.internal.search.Goal;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import io.sparkcollectives.spi.spark.Gang;
import io.sparkcollectives.spi.spark.GangFunction;
import io.sparkcollectives.spi.spark.GangRequest;
import io.sparkcollectives.spi.spark.PlanOperator;
import io.sparkcollectives.spi.spark.RowChunks;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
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
    Gang gang = request.gang(NAME, input.session(), input.rows().rdd(), wanted);
    input.describe().accept(details() + ", layout=RING, ranks=" + gang.size());
    // The queries are placed last, because that decides the result's partitions.
    List<RDD<InternalRow>> placed =
        List.of(
            gang.inOrder(items.rows(), items.schema()), gang.inOrder(input.rows(), input.schema()));
    GangFunction<Iterator<InternalRow>, byte[]> body =
        (comm, tables) -> RowChunks.pack(tasks.inRing(comm, tables.iterator()), tasks.output());
    return RowChunks.unpack(
        gang.launch(gang.zip(placed), input.metrics().counting(body), tasks.output()),
        tasks.output().size());
  }
}
