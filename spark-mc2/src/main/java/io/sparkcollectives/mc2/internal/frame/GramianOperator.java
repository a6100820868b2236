package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.mc2.internal.device.Device;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.TiledGramian;
import io.sparkcollectives.spi.Checks;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.spark.Frames;
import io.sparkcollectives.spi.spark.Gang;
import io.sparkcollectives.spi.spark.GangRequest;
import io.sparkcollectives.spi.spark.PlanNodes;
import io.sparkcollectives.spi.spark.PlanOperator;
import io.sparkcollectives.spi.spark.RowChunks;
import io.sparkcollectives.spi.spark.RowVector;
import io.sparkcollectives.spi.spark.VectorColumn;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** XᵀX of a vector column, as the rows (row, values). */
public record GramianOperator(VectorColumn column, ElementType type) implements Serializable {
  /** A batch costs one reduction of the whole matrix, so it needs enough rows to outweigh that. */
  private static final int FEWEST_ROWS = 2048;

  public static Dataset<Row> transform(
      Dataset<?> data, String name, GangRequest request, ElementType type) {
    Column resolved = Frames.column(data, name, "column");
    GramianOperator operator =
        new GramianOperator(VectorColumn.of(name, Frames.typeOf(data, resolved)), type);
    String label = "Mc2.gramian(" + name + ")";
    request.check(data.sparkSession());
    return PlanNodes.table(
        data.select(resolved),
        operator.schema(),
        false,
        PlanOperator.of(
            request.describe(label) + ", " + type,
            input -> {
              Gang gang = request.gang(label, input.session(), input.rows().rdd());
              return gang.launchSum(gang.evenly(input.rows(), input.schema()), operator::run);
            }));
  }

  private StructType schema() {
    return new StructType()
        .add("row", DataTypes.IntegerType, false)
        .add("values", VectorColumn.sqlType(Device.accumulatorOf(type)), false);
  }

  private Iterator<byte[]> run(Communicator comm, Iterable<byte[]> chunks) {
    Iterator<RowVector> all =
        Iterators.map(RowChunks.unpack(chunks.iterator(), 1), row -> column.read(row, 0));
    RowVector first = all.hasNext() ? all.next() : null;
    int width = (int) comm.max(first == null ? 0L : first.length());
    Iterator<RowVector> rows = first == null ? all : Iterators.concat(Iterators.of(first), all);
    Settings settings = Rank.of(comm).settings();
    int batchRows =
        Math.max(
            settings.get(Mc2Settings.TILE_ROWS) > 0 ? 1 : FEWEST_ROWS,
            settings.get(Mc2Settings.BATCH_ELEMENTS) / (width + 32));
    reserve(comm, width, 0);
    try (TiledGramian sum = new TiledGramian(comm, type, width)) {
      while (comm.max(rows.hasNext() ? 1L : 0L) == 1) {
        List<Span> batch = new ArrayList<>();
        while (batch.size() < batchRows && rows.hasNext()) {
          if (Integer.bitCount(batch.size() + 1) == 1) {
            reserve(comm, width, Math.min(batchRows, 2 * batch.size() + 1));
          }
          batch.add(dense(rows.next(), width));
        }
        sum.add(batch);
      }
      List<Span> band = sum.band();
      int firstRow = sum.firstRow();
      return RowChunks.pack(
          Iterators.map(
              IntStream.range(0, band.size()).iterator(),
              i ->
                  new GenericInternalRow(
                      new Object[] {firstRow + i, VectorColumn.write(band.get(i))})),
          schema());
    }
  }

  /** A rank keeps its band of the result on the heap, and a batch of rows. */
  private void reserve(Communicator comm, int width, int batchRows) {
    double band = Math.ceil(width / (double) comm.size()) * Device.accumulatorOf(type).bytes();
    Rank.of(comm)
        .reserveHeap(
            (long) (width * (band + (double) batchRows * column.type().bytes())),
            "Column '"
                + column.name()
                + "' has length "
                + width
                + ", and its Gramian on "
                + comm.size()
                + " ranks",
            "spread it over more executors, or use fewer columns");
  }

  private Span dense(RowVector vector, int width) {
    if (vector.length() != width) {
      throw Checks.badArgument(
          "Column '%s' holds a vector of length %d; expected %d, as in other rows.",
          column.name(), vector.length(), width);
    }
    return vector.dense();
  }
}
