package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.DeviceSettings;
import io.sparkcollectives.internal.gang.GangFunction;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.NodeMetrics;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import scala.Tuple2;

/** Runs the row loop for one query of an operator that adds a column, with a gang or without. */
record RowWiseQuery(String label, GangRequest request, PlanOperator.Input input, RowSpec spec) {
  /** Makes a task's step. The weights that it shares are discarded if the step fails. */
  interface TaskSetUp<W extends ExecutorWeights.Held> extends Serializable {
    W weights(Rank task) throws IOException;

    RowLoop.Step step(W weights, Rank task);
  }

  /** Makes a rank's step. */
  interface RankSetUp extends Serializable {
    RowLoop.Step step(Communicator comm, Iterator<byte[]> pages) throws IOException;
  }

  /**
   * For a plan. The engine is the one that the settings lead to; the metrics show which has run.
   */
  static String describe(SparkSession session, Settings settings, ElementType type, String layout) {
    SparkConf conf = session.sparkContext().getConf();
    DeviceSettings.DeviceKind wanted = settings.get(DeviceSettings.DEVICE);
    Predicate<String> has =
        name ->
            wanted == DeviceSettings.DeviceKind.AUTO
                && conf.contains("spark.task.resource." + name + ".amount");
    String engine;
    if (type != ElementType.FLOAT64
        && (wanted == DeviceSettings.DeviceKind.ASCEND
            || has.test(settings.get(DeviceSettings.NPU_RESOURCE)))) {
      engine = "Ascend";
    } else if (wanted == DeviceSettings.DeviceKind.CUDA || has.test("gpu")) {
      engine = "cuBLAS";
    } else {
      engine = type == ElementType.FLOAT64 ? "OpenBLAS" : "oneDNN";
    }
    return type + ", " + layout + ", engine=" + engine;
  }

  private void describeAs(String layout) {
    input
        .describe()
        .accept(describe(input.session(), request.settings(input.session()), spec.type(), layout));
  }

  <W extends ExecutorWeights.Held> JavaRDD<InternalRow> replicated(TaskSetUp<W> setUp) {
    describeAs("layout=" + Layout.REPLICATED);
    Rank task = request.alone(label, input.session());
    RowSpec rowSpec = spec;
    NodeMetrics metrics = input.metrics();
    return input
        .rows()
        .mapPartitions(
            rows -> {
              if (!rows.hasNext()) {
                return rows;
              }
              W weights = task.orFailGang(() -> setUp.weights(task));
              RowLoop.Step step = discardingOnFailure(setUp.step(weights, task), weights);
              return new RowLoop(task, rowSpec, rows, false)
                  .results(step, count -> count > 0, metrics);
            });
  }

  private static RowLoop.Step discardingOnFailure(RowLoop.Step step, ExecutorWeights.Held weights) {
    return new RowLoop.Step(
        step.kind(),
        (batch, y, meanwhile) -> {
          try {
            step.work().compute(batch, y, meanwhile);
          } catch (RuntimeException e) {
            if (step.kind() == Device.Kind.ACCELERATOR) {
              ExecutorWeights.discard(weights);
            }
            throw e;
          }
        });
  }

  GangJob<InternalRow> gang(LayoutChoice choice) {
    return input.gang(label, request).preferring(choice.capacity().ranksFor(choice.total()));
  }

  /**
   * Only the columns that the query reads pass through the shuffle that ends the gang.
   *
   * @param pages each with the rank that needs it, if the weights are shuffled
   */
  @SuppressWarnings("unchecked")
  JavaRDD<InternalRow> inGang(
      GangJob<InternalRow> gang,
      String layout,
      Optional<JavaRDD<Tuple2<Integer, byte[]>>> pages,
      RankSetUp setUp) {
    describeAs(layout + ", ranks=" + gang.ranks());
    Placement<InternalRow, Iterator<Object>> placement =
        (rows, ranks) ->
            Placement.zip(
                Stream.<RDD<?>>concat(
                        Stream.of(ranks.inOrder(rows, input.schema())),
                        pages.map(ranks::addressed).stream())
                    .map(placed -> (RDD<Object>) placed)
                    .toList());
    StructType output =
        new StructType(
                IntStream.of(input.kept())
                    .mapToObj(i -> input.schema().fields()[i])
                    .toArray(StructField[]::new))
            .add("y", VectorColumn.sqlType(Device.accumulatorOf(spec.type())));
    RowSpec rowSpec = spec;
    NodeMetrics metrics = input.metrics();
    GangFunction<Iterator<Object>, InternalRow> body =
        (comm, items) -> {
          Iterator<Iterator<Object>> each = items.iterator();
          Iterator<InternalRow> rows = (Iterator<InternalRow>) (Iterator<?>) each.next();
          RowLoop.Step step;
          try {
            step =
                setUp.step(
                    comm,
                    each.hasNext()
                        ? (Iterator<byte[]>) (Iterator<?>) each.next()
                        : Collections.emptyIterator());
          } catch (IOException e) {
            // A checkpoint is input, whose errors may pass, though it is read inside the gang.
            throw Rank.of(comm).failToRead(e);
          }
          RowLoop loop = new RowLoop(Rank.of(comm), rowSpec, rows, true);
          return loop.results(step, count -> comm.max((long) count) > 0, metrics);
        };
    return gang.place(placement).lazy(body, output);
  }
}
