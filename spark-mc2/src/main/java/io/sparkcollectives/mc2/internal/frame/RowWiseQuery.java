package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.blas.Device;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.spark.plan.PlanOperator.NodeMetrics;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.mc2.internal.tiles.ExpertTeams;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import scala.Tuple2;

/** One query of a row-wise operator. It runs the {@link RowLoop} in plain tasks or in a gang. */
final class RowWiseQuery {
  private final RowWiseCall call;
  private final PlanOperator.Input input;
  private final RowWeights weights;
  private final MemoryLimits memory;
  private final GroupPacking packing;
  private final RowSpec spec;

  RowWiseQuery(RowWiseCall call, PlanOperator.Input input, RowWeights weights) {
    this.call = call;
    this.input = input;
    this.weights = weights;
    memory = call.choice().memory(input.session());
    packing = call.packing(weights, memory);
    spec =
        new RowSpec(
            input.schema(),
            input.read(),
            input.kept(),
            call.vectors(),
            weights.groups(),
            call.type(),
            call.linear(),
            call.options().activation,
            memory.batchElements(call.type()),
            input.metrics());
  }

  JavaRDD<InternalRow> run() {
    long replicaBytes = call.replicaBytes(weights, memory);
    LayoutChoice.Replicator replicator =
        (limit, task) -> replicaBytes <= limit ? Optional.of(replicated(task)) : Optional.empty();
    int ranks = memory.ranksFor(LongStream.of(packing.bytes()).sum());
    return call.choice().run(input, replicator, gang -> sharded(gang.needing(ranks)));
  }

  private void describeAs(String layout) {
    GangRequest request = call.options().request;
    input.describe().accept(NodeReport.details(input.session(), request, spec.type(), layout));
  }

  private Sharding sharding(ExpertTeams teams) {
    return new Sharding(teams, spec.groups().ks(), spec.groups().ns(), spec.linear());
  }

  private JavaRDD<InternalRow> replicated(Rank task) {
    describeAs("layout=" + Layout.REPLICATED);
    Sharding whole = sharding(ExpertTeams.alone(spec.groups().count()));
    RowWeights.Loader<?> loader = weights.loader(input.session(), whole, Layout.REPLICATED);
    long bytes = weights.bytes(whole, 0);
    return input.rows().mapPartitions(inTask(task, spec, loader, bytes, memory.budget()));
  }

  /** Static, like {@link #onRank}, so that the function does not capture this query. */
  private static <W extends ExecutorWeights.Held>
      FlatMapFunction<Iterator<InternalRow>, InternalRow> inTask(
          Rank task,
          RowSpec spec,
          RowWeights.Loader<W> loader,
          long bytes,
          ExecutorWeights.Budget budget) {
    return rows -> {
      if (!rows.hasNext()) {
        return rows;
      }
      ExecutorWeights.ReplicaLoader<W> load =
          resident -> {
            W loaded = loader.loadReplica(task, resident);
            spec.metrics().add(NodeMetrics.SqlMetric.PREPARED, bytes);
            return loaded;
          };
      W replica =
          task.orFailGang(
              () ->
                  ExecutorWeights.share(task, loader.cacheKey(), spec.type(), bytes, budget, load));
      return new RowLoop(task, spec, rows, null)
          .results(discardingOnFailure(loader.replicaStep(replica, task), replica));
    };
  }

  /** After an accelerator has failed, the next task must not reuse the weights on it. */
  private static RowLoop.BatchStep discardingOnFailure(
      RowLoop.BatchStep step, ExecutorWeights.Held replica) {
    return new RowLoop.BatchStep(
        step.kind(),
        (batch, y, meanwhile) -> {
          try {
            step.work().compute(batch, y, meanwhile);
          } catch (RuntimeException e) {
            if (step.kind() == Device.Hardware.ACCELERATOR) {
              ExecutorWeights.discard(replica);
            }
            throw e;
          }
        });
  }

  @SuppressWarnings("unchecked") // A rank's first input has rows, and its second has pages.
  private JavaRDD<InternalRow> sharded(GangJob<InternalRow> gang) {
    int ranks = gang.ranks();
    int tp = call.options().tp;
    Layout layout = packing.layout(ranks);
    describeAs(call.options().describe(layout) + ", ranks=" + ranks);
    Sharding sharding = sharding(tp > 0 ? weights.meshTeams(ranks, tp) : packing.teams(ranks));
    Optional<JavaRDD<Tuple2<Integer, byte[]>>> pages = weights.pagesToShuffle(sharding);
    Placement<InternalRow, Iterator<Object>> placement =
        (rows, placer) -> {
          List<RDD<?>> inputs = new ArrayList<>(List.of(placer.inOrder(rows, input.schema())));
          pages.map(placer::addressed).ifPresent(inputs::add);
          return Placement.zip((List<RDD<Object>>) (List<?>) inputs);
        };
    // Only the columns that the query reads pass through the shuffle that ends the gang.
    Stream<StructField> kept = IntStream.of(input.kept()).mapToObj(i -> input.schema().fields()[i]);
    DataType y = VectorColumn.sqlType(Device.accumulatorOf(spec.type()));
    StructType output = new StructType(kept.toArray(StructField[]::new)).add("y", y);
    long[] bytes = IntStream.range(0, ranks).mapToLong(r -> weights.bytes(sharding, r)).toArray();
    ExecutorWeights.Budget budget = tp > 0 ? memory.budget().advisory() : memory.budget();
    RowWeights.Loader<?> loader = weights.loader(input.session(), sharding, layout);
    return gang.place(placement).lazy(onRank(spec, loader, bytes, budget), output);
  }

  @SuppressWarnings("unchecked")
  private static GangFunction<Iterator<Object>, InternalRow> onRank(
      RowSpec spec, RowWeights.Loader<?> loader, long[] bytes, ExecutorWeights.Budget budget) {
    return (comm, items) -> {
      Rank rank = Rank.of(comm);
      Iterator<? extends Iterator<?>> inputs = items.iterator();
      var rows = (Iterator<InternalRow>) inputs.next();
      var pages =
          (Iterator<byte[]>) (inputs.hasNext() ? inputs.next() : Collections.emptyIterator());
      RowLoop.BatchStep step;
      try {
        step =
            loader.loadShard(comm, ExecutorWeights.admit(rank, bytes[comm.rank()], budget), pages);
      } catch (IOException e) {
        // A checkpoint is input, so a failure to read it is retried like any other input's.
        throw rank.failToRead(e);
      }
      spec.metrics().add(NodeMetrics.SqlMetric.PREPARED, bytes[comm.rank()]);
      return new RowLoop(rank, spec, rows, comm).results(step);
    };
  }
}
