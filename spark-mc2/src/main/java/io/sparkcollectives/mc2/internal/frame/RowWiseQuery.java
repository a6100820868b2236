package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.device.Device;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import io.sparkcollectives.spi.spark.Gang;
import io.sparkcollectives.spi.spark.GangFunction;
import io.sparkcollectives.spi.spark.GangRequest;
import io.sparkcollectives.spi.spark.NodeMetrics;
import io.sparkcollectives.spi.spark.PlanOperator;
import io.sparkcollectives.spi.spark.RowChunks;
import io.sparkcollectives.spi.spark.VectorColumn;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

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
    Mc2Settings.DeviceKind wanted = settings.get(Mc2Settings.DEVICE);
    Predicate<String> has =
        name ->
            wanted == Mc2Settings.DeviceKind.AUTO
                && conf.contains("spark.task.resource." + name + ".amount");
    String engine;
    if (type != ElementType.FLOAT64
        && (wanted == Mc2Settings.DeviceKind.ASCEND
            || has.test(settings.get(Mc2Settings.NPU_RESOURCE)))) {
      engine = "Ascend";
    } else if (wanted == Mc2Settings.DeviceKind.CUDA || has.test("gpu")) {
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

  Gang gang(LayoutChoice choice) {
    return request.gang(
        label, input.session(), input.rows().rdd(), choice.capacity().ranksFor(choice.total()));
  }

  /**
   * Only the columns that the query reads pass through the shuffle that ends the gang.
   *
   * @param pages each rank's own, if the weights come so
   */
  @SuppressWarnings("unchecked")
  JavaRDD<InternalRow> inGang(
      Gang gang, String layout, Optional<RDD<byte[]>> pages, RankSetUp setUp) {
    describeAs(layout + ", ranks=" + gang.size());
    List<RDD<Object>> inputs =
        new ArrayList<>(List.of((RDD<Object>) (RDD<?>) gang.inOrder(input.rows(), input.schema())));
    pages.ifPresent(own -> inputs.add((RDD<Object>) (RDD<?>) own));
    StructType output =
        new StructType(
                IntStream.of(input.kept())
                    .mapToObj(i -> input.schema().fields()[i])
                    .toArray(StructField[]::new))
            .add("y", VectorColumn.sqlType(Device.accumulatorOf(spec.type())));
    RowSpec rowSpec = spec;
    NodeMetrics metrics = input.metrics();
    GangFunction<Iterator<Object>, byte[]> body =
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
          return RowChunks.pack(
              loop.results(step, count -> comm.max((long) count) > 0, metrics), output);
        };
    return RowChunks.unpack(
        gang.launch(gang.zip(inputs), metrics.counting(body), output), output.size());
  }
}
