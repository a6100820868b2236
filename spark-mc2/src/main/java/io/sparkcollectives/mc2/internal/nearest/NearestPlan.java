package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.frame.LayoutChoice;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.jspecify.annotations.Nullable;

/** The driver's side of a search. It replicates the items, or shards them over a gang. */
record NearestPlan(SearchSpec spec, JoinMode mode, LayoutChoice choice) {
  /** The size of the items from which a search takes far longer than fetching its queries. */
  private static final long COSTLY_BYTES = 8 << 20;

  static NearestPlan of(
      String call, SearchSpec spec, JoinMode mode, GangRequest request, boolean streaming) {
    return new NearestPlan(
        spec, mode, new LayoutChoice(call, Layout.AUTO, request, true, streaming));
  }

  /** An operator that joins its input, the queries, with its other table. */
  PlanOperator operator() {
    return new PlanOperator(
        choice.call(),
        details(),
        input -> {
          PlanOperator.Table items = input.others().get(0);
          return run(
              input,
              input.rows(),
              JoinSide.of(spec.queryColumn(), input.schema(), 0, input.read(), input.kept()),
              items.rows(),
              JoinSide.of(
                  spec.itemColumn(),
                  items.schema(),
                  input.schema().size(),
                  input.read(),
                  input.kept()));
        });
  }

  String details() {
    Conditions conditions = spec.conditions();
    return (spec.k() == SearchSpec.UNLIMITED ? "" : "k=" + spec.k() + ", ")
        + ("metric=" + spec.metric())
        + (conditions.threshold() == null ? "" : ", threshold=" + conditions.threshold())
        + (conditions.keys() == 0 ? "" : ", by key")
        + (conditions.ids() == Conditions.IdType.NONE ? "" : ", with exclusions");
  }

  /**
   * Gives the rows of a search: the kept columns of both sides, and the score.
   *
   * @param queries null if the items are matched with those that follow them
   */
  JavaRDD<InternalRow> run(
      PlanOperator.Input input,
      @Nullable JavaRDD<InternalRow> queries,
      JoinSide querySide,
      JavaRDD<InternalRow> items,
      JoinSide itemSide) {
    long batchBytes =
        (long) Float.BYTES * choice.memory(input.session()).batchElements(ElementType.FLOAT32);
    Function<Conditions.PairOrder, NearestTasks> tasks =
        order ->
            new NearestTasks(
                queries == null ? spec.with(spec.conditions().withPairs(order)) : spec,
                mode,
                querySide,
                itemSide,
                batchBytes,
                input.metrics());
    return choice.run(
        input,
        (limit, task) ->
            replicated(
                input,
                tasks.apply(Conditions.PairOrder.BY_ID),
                queries == null ? shares(items) : queries,
                items,
                limit,
                task),
        gang ->
            inRing(
                input,
                tasks.apply(Conditions.PairOrder.BY_POSITION),
                queries,
                items,
                gang.preferring(input.session().sparkContext().defaultParallelism())));
  }

  /** A partition for each task that finds pairs, with its number and the number of tasks. */
  private static JavaRDD<InternalRow> shares(JavaRDD<InternalRow> items) {
    int tasks = Math.max(items.getNumPartitions(), items.context().defaultParallelism());
    return JavaSparkContext.fromSparkContext(items.context())
        .parallelize(IntStream.range(0, tasks).boxed().toList(), tasks)
        .map(task -> new GenericInternalRow(new Object[] {task, tasks}));
  }

  private Optional<JavaRDD<InternalRow>> replicated(
      PlanOperator.Input input,
      NearestTasks tasks,
      JavaRDD<InternalRow> queries,
      JavaRDD<InternalRow> items,
      long limit,
      Rank task) {
    Optional<ReplicatedItems> replica =
        ReplicatedItems.write(
            items.mapPartitionsWithIndex((i, rows) -> tasks.itemPages(task, rows, i), false),
            limit);
    if (replica.isEmpty()) {
      return Optional.empty();
    }
    input.describe().accept(details() + ", layout=REPLICATED");
    UUID key = UUID.randomUUID();
    long bytes = 2 * replica.get().bytes();
    var budget =
        new ExecutorWeights.Budget(
            Math.min(choice.memory(input.session()).budget().bytes(), limit), false);
    Function2<Iterator<InternalRow>, Iterator<byte[]>, Iterator<InternalRow>> search =
        (rows, pages) -> tasks.replicated(task, key, bytes, budget, rows, pages);
    boolean costly = replica.get().bytes() >= COSTLY_BYTES;
    return Optional.of(replica.get().pages().mapPartitions(queries, costly, search));
  }

  private JavaRDD<InternalRow> inRing(
      PlanOperator.Input input,
      NearestTasks tasks,
      @Nullable JavaRDD<InternalRow> queries,
      JavaRDD<InternalRow> items,
      GangJob<InternalRow> gang) {
    input.describe().accept(details() + ", layout=RING, ranks=" + gang.ranks());
    // The queries are placed last, because that decides the result's partitions.
    Placement<InternalRow, Iterator<InternalRow>> placement =
        (unused, ranks) -> {
          var placedItems = ranks.inOrder(items, tasks.items().schema());
          return Placement.zip(
              queries == null
                  ? List.of(placedItems)
                  : List.of(placedItems, ranks.inOrder(queries, tasks.queries().schema())));
        };
    return gang.place(placement)
        .lazy((comm, tables) -> tasks.inRing(comm, tables.iterator()), tasks.output());
  }
}
