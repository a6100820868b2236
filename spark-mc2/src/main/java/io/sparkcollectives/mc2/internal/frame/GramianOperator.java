package io.sparkcollectives.mc2.internal.frame;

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
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.TiledGramian;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/**
 * XᵀX of a vector column, as the rows (row, values).
 *
 * @param centred whether it is the covariance
 */
public record GramianOperator(VectorColumn column, ElementType type, boolean centred)
    implements Serializable {
  /** A batch costs one reduction of the whole matrix, so it needs enough rows to outweigh that. */
  private static final int FEWEST_ROWS = 2048;

  private static final int MOST_ELEMENTS = 1 << 30;

  public static Dataset<Row> transform(
      Dataset<?> data, String name, GangRequest request, ElementType type, boolean centred) {
    Column resolved = Frames.column(data, name, "column");
    GramianOperator operator =
        new GramianOperator(VectorColumn.of(name, Frames.typeOf(data, resolved)), type, centred);
    String call = centred ? "Mc2.covariance" : "Mc2.gramian";
    String label = call + "(" + name + ")";
    SparkSession session = data.sparkSession();
    request.check(data.sparkSession());
    return new PlanOperator(
            call,
            RowWiseQuery.describe(session, request.settings(session), type, request.describe()),
            input -> {
              StructType schema = input.schema();
              return input
                  .gang(label, request)
                  .place(Placement.inWaves(schema))
                  .lazy(
                      (comm, waves) ->
                          operator.run(comm, new WaveRows(waves.iterator().next()), schema),
                      operator.schema());
            })
        .table(data.select(resolved), operator.schema(), false);
  }

  private StructType schema() {
    return new StructType()
        .add("row", DataTypes.IntegerType, false)
        .add("values", VectorColumn.sqlType(Device.accumulatorOf(type)), false);
  }

  /** That of the first wave with any rows. */
  private int width(Communicator comm, WaveRows rows) {
    long width = -1;
    while (width < 0 && rows.nextWave()) {
      width = comm.max(rows.hasNext() ? column.length(rows.peek(), 0) : -1L);
    }
    return (int) Math.max(0, width);
  }

  private Iterator<InternalRow> run(Communicator comm, WaveRows rows, StructType input)
      throws Exception {
    int width = width(comm, rows);
    Rank rank = Rank.of(comm);
    Settings settings = rank.settings();
    long fewest =
        settings.get(Mc2Settings.TILE_ROWS) > 0
            ? 1
            : Math.min(FEWEST_ROWS * (long) width, MOST_ELEMENTS);
    int elements = (int) Math.max(fewest, settings.get(Mc2Settings.BATCH_ELEMENTS));
    reserve(comm, width, 0);
    RowSpec spec =
        new RowSpec(
            input,
            new int[1],
            new int[0],
            column,
            null,
            Groups.single(width, 0),
            "as in other rows",
            type,
            false,
            Activation.NONE,
            elements);
    RowLoop loop =
        new RowLoop(rank, spec, admitted(rows, comm, width, elements / Math.max(1, width)), true);
    Covariance centring = centred ? new Covariance(comm, width) : null;
    try (TiledGramian sum = new TiledGramian(comm, type, width)) {
      forEachBatch(
          comm,
          rows,
          loop,
          width,
          (batch, order) -> {
            if (centring != null) {
              centring.move(batch, order);
            }
            sum.add(batch, order);
          });
      List<Span> band = sum.band();
      int firstRow = sum.firstRow();
      if (centring != null) {
        centring.finish(band, firstRow);
      }
      return Iterators.transform(
          IntStream.range(0, band.size()).iterator(),
          i ->
              new GenericInternalRow(new Object[] {firstRow + i, VectorColumn.write(band.get(i))}));
    }
  }

  private void forEachBatch(
      Communicator comm, WaveRows rows, RowLoop loop, int width, BiConsumer<Span, int[]> sum)
      throws Exception {
    int enough = Math.min(width, FEWEST_ROWS / 2);
    ShortBatches shortOnes = new ShortBatches(comm, Device.accumulatorOf(type), width, enough, sum);
    while (true) {
      RowBatch batch = loop.nextBatch();
      int[] counts = comm.allGather(Tensor.of(new int[] {batch.count()})).toIntArray();
      int most = IntStream.of(counts).max().orElseThrow();
      if (most == 0) {
        if (!rows.nextWave()) {
          break;
        }
      } else if (most < enough && !rows.isLastWave()) {
        shortOnes.add(batch.x.all(), counts, rows.order());
      } else if (width > 0) {
        sum.accept(batch.x.all(), rows.order());
      }
    }
    shortOnes.flush();
  }

  /** Looks at the heap each time that the first batch has doubled. */
  private Iterator<InternalRow> admitted(
      Iterator<InternalRow> rows, Communicator comm, int width, int batchRows) {
    long[] seen = {0};
    return Iterators.transform(
        rows,
        row -> {
          if (Long.bitCount(++seen[0]) == 1) {
            reserve(comm, width, (int) Math.min(batchRows, 4 * seen[0]));
          }
          return row;
        });
  }

  /** A rank keeps its band of the result on the heap, and a batch of rows. */
  private void reserve(Communicator comm, int width, int batchRows) {
    double band = Math.ceil(width / (double) comm.size()) * Device.accumulatorOf(type).bytes();
    Rank.of(comm)
        .reserveHeap(
            (long) (width * (band + (double) batchRows * Device.accumulatorOf(type).bytes())),
            "Column '"
                + column.name()
                + "' has length "
                + width
                + ", and its Gramian on "
                + comm.size()
                + " ranks",
            "spread it over more executors, or use fewer columns");
  }
}
