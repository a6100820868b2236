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
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** The driver's side of a search. It replicates the items, or shards them over a gang. */
record NearestPlan(SearchSpec spec, JoinMode mode, LayoutChoice choice) {
  static NearestPlan of(SearchSpec spec, JoinMode mode, GangRequest request, boolean streaming) {
    return new NearestPlan(
        spec, mode, new LayoutChoice("Mc2.nearest", Layout.AUTO, request, true, streaming));
  }

  PlanOperator operator() {
    return new PlanOperator(choice.call(), details(), this::run);
  }

  private String details() {
    return "k=" + spec.k() + ", metric=" + spec.metric();
  }

  private JavaRDD<InternalRow> run(PlanOperator.Input input) {
    StructType items = input.others().get(0).schema();
    int itemsAt = input.schema().size();
    NearestTasks tasks =
        new NearestTasks(
            spec,
            mode,
            JoinSide.of(spec.queryColumn(), input.schema(), 0, input.read()[0], input.kept()),
            JoinSide.of(spec.itemColumn(), items, itemsAt, input.read()[1], input.kept()),
            (long) Float.BYTES * choice.memory(input.session()).batchElements(ElementType.FLOAT32),
            input.metrics());
    return choice.run(
        input,
        (limit, task) -> replicated(input, tasks, limit, task),
        gang ->
            inRing(
                input,
                tasks,
                gang.preferring(input.session().sparkContext().defaultParallelism())));
  }

  private Optional<JavaRDD<InternalRow>> replicated(
      PlanOperator.Input input, NearestTasks tasks, long limit, Rank task) {
    JavaRDD<InternalRow> items = input.others().get(0).rows();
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
    return Optional.of(replica.get().pages().mapPartitions(input.rows(), search));
  }

  private JavaRDD<InternalRow> inRing(
      PlanOperator.Input input, NearestTasks tasks, GangJob<InternalRow> gang) {
    PlanOperator.Table items = input.others().get(0);
    input.describe().accept(details() + ", layout=RING, ranks=" + gang.ranks());
    // The queries are placed last, because that decides the result's partitions.
    Placement<InternalRow, Iterator<InternalRow>> placement =
        (queries, ranks) -> {
          var placedItems = ranks.inOrder(items.rows(), items.schema());
          return Placement.zip(List.of(placedItems, ranks.inOrder(queries, input.schema())));
        };
    return gang.place(placement)
        .lazy((comm, tables) -> tasks.inRing(comm, tables.iterator()), tasks.output());
  }
}
