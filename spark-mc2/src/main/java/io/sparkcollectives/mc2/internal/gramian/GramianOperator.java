package io.sparkcollectives.mc2.internal.gramian;

import com.google.common.collect.Iterators;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Covariance;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.internal.arguments.Mc2Settings;
import io.sparkcollectives.mc2.internal.frame.NodeReport;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/**
 * Computes XᵀX of a vector column in a gang, as the rows (row, values).
 *
 * @param centred whether to compute the covariance instead
 */
public record GramianOperator(VectorColumn column, ElementType type, boolean centred)
    implements Serializable {
  /** A batch costs one reduction of the whole matrix, so it needs enough rows to outweigh that. */
  private static final int MIN_ROWS = 2048;

  private static final int MAX_ELEMENTS = 1 << 30;

  /** Counted for each row beside its elements, which bounds a batch of very short vectors. */
  private static final int ROW_OVERHEAD = 12;

  public static Dataset<Row> transform(
      Dataset<?> data, String name, GangRequest request, ElementType type, boolean centred) {
    Column resolved = Frames.column(data, name, "column");
    GramianOperator operator =
        new GramianOperator(VectorColumn.of(name, Frames.typeOf(data, resolved)), type, centred);
    String call = centred ? "Mc2.covariance" : "Mc2.gramian";
    request.check(data.sparkSession());
    StructType schema =
        new StructType()
            .add("row", DataTypes.IntegerType, false)
            .add("values", VectorColumn.sqlType(Device.accumulatorOf(type)), false);
    Function<PlanOperator.Input, JavaRDD<InternalRow>> run =
        input ->
            input
                .gang(call + "(" + name + ")", request)
                .place(Placement.inWaves(input.schema()))
                .lazy((comm, waves) -> operator.run(comm, waves.iterator().next()), schema);
    String details = NodeReport.details(data.sparkSession(), request, type, request.describe());
    return new PlanOperator(call, details, run).table(data.select(resolved), schema, false);
  }

  private Iterator<InternalRow> run(Communicator comm, Placement.Waves waves) {
    WaveRows input = new WaveRows(waves);
    int width = width(comm, input);
    reserveHeap(comm, width, 0);
    Covariance covariance = centred ? new Covariance(comm, width) : null;
    try (TiledGramian sum = new TiledGramian(comm, type, width)) {
      forEachBatch(
          comm,
          input,
          width,
          (batch, order) -> {
            if (covariance != null) {
              covariance.move(batch, order);
            }
            sum.add(batch, order);
          });
      List<Span> band = sum.band();
      int firstRow = sum.firstRow();
      if (covariance != null) {
        covariance.finish(band, firstRow);
      }
      return Iterators.transform(
          IntStream.range(0, band.size()).iterator(),
          i ->
              new GenericInternalRow(new Object[] {firstRow + i, VectorColumn.write(band.get(i))}));
    }
  }

  /** Advances to the first wave in which any rank has a row, and returns its vectors' length. */
  private int width(Communicator comm, WaveRows input) {
    long width = -1;
    while (width < 0 && input.nextWave()) {
      width = comm.max(input.hasNext() ? column.length(input.peek(), 0) : -1L);
    }
    return (int) Math.max(0, width);
  }

  /** {@code sum} is a collective call, which takes this rank's rows and the order of the ranks. */
  private void forEachBatch(
      Communicator comm, WaveRows input, int width, BiConsumer<Span, int[]> sum) {
    Rank rank = Rank.of(comm);
    Settings settings = rank.settings();
    long minElements =
        settings.get(Mc2Settings.TILE_ROWS) > 0
            ? 1
            : Math.min(MIN_ROWS * (long) width, MAX_ELEMENTS);
    long elements = Math.max(minElements, settings.get(Mc2Settings.BATCH_ELEMENTS));
    int maxRows = (int) (1 + (elements - 1) / ((long) width + ROW_OVERHEAD));
    int enough = Math.min(width, MIN_ROWS / 2);
    ShortBatches shortBatches =
        new ShortBatches(comm, Device.accumulatorOf(type), width, enough, sum);
    PackedRows batch = new PackedRows(Device.accumulatorOf(type), maxRows * width);
    VectorColumn.Target target =
        length -> batch.add(column.checkLength(length, width, () -> "as in other rows"));
    long seen = 0;
    for (boolean more = true; more; batch.clear()) {
      while (batch.count() < maxRows && input.hasNext()) {
        InternalRow row = input.next();
        // Check the heap each time that the first batch has doubled.
        if (Long.bitCount(++seen) == 1) {
          reserveHeap(comm, width, (int) Math.min(maxRows, 4 * seen));
        }
        try {
          column.readInto(row, 0, target);
        } catch (IllegalArgumentException bad) {
          throw rank.fail(bad);
        }
      }
      int[] counts = comm.allGather(Tensor.of(new int[] {batch.count()})).toIntArray();
      int longest = IntStream.of(counts).max().orElseThrow();
      if (longest == 0) {
        more = input.nextWave();
      } else if (longest < enough && !input.isLastWave()) {
        shortBatches.add(batch.all(), counts, input.order());
      } else if (width > 0) {
        sum.accept(batch.all(), input.order());
      }
    }
    shortBatches.flush();
  }

  /** A rank keeps its band of the result and one batch of rows on the heap. */
  private void reserveHeap(Communicator comm, int width, int batchRows) {
    double rows = Math.ceil(width / (double) comm.size()) + batchRows;
    String what =
        "Column '%s' has length %s, and its Gramian on %s ranks"
            .formatted(column.name(), width, comm.size());
    Rank.of(comm)
        .reserveHeap(
            (long) (width * rows * Device.accumulatorOf(type).bytes()),
            what,
            "spread it over more executors, or use fewer columns");
  }
}
