package io.sparkcollectives.internal.reduce;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.memory.HeapBudget;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.rows.VectorColumn.RowVector;
import io.sparkcollectives.internal.spark.Lineage;
import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** The collectives over one vector column of a DataFrame. */
public final class ColumnCollectives {
  /** A rank that gathers values reserves heap each time it has this many more. */
  private static final int HEAP_CHECK_INTERVAL = 1 << 20;

  private final GangRequest request;
  private final VectorColumn column;
  private final Dataset<Row> selected;

  public ColumnCollectives(Dataset<?> data, String name, GangRequest request) {
    Column resolved = Frames.column(data, name, "column");

    this.request = request;
    this.column = VectorColumn.of(name, Frames.typeOf(data, resolved));
    this.selected = data.select(resolved);
  }

  public Tensor reduce(ReduceOp op) {
    Reduction reduction = reduction(op);
    GangJob<InternalRow> job = GangJob.on(selected).named(label("reduce")).requested(request);
    return reduction
        .collect(job.place(partials(column, reduction)))
        .map(total -> total.elementType() == resultType(op) ? total : total.to(resultType(op)))
        .orElse(Tensor.zeros(resultType(op), 0));
  }

  public Dataset<Row> allReduce(ReduceOp op) {
    return distribute("allReduce", op, false);
  }

  public Dataset<Row> reduceScatter(ReduceOp op) {
    return distribute("reduceScatter", op, true);
  }

  private Dataset<Row> distribute(String call, ReduceOp op, boolean scattered) {
    Reduction reduction = reduction(op);
    ResultRows result = new ResultRows(resultType(op), scattered);
    return planned(
        call, result, true, partials(column, reduction), reduction.body(scattered, result));
  }

  public Dataset<Row> allGather() {
    ResultRows result = new ResultRows(column.type(), false);
    StructType schema = selected.schema();
    Placement<InternalRow, byte[]> chunks =
        (rows, ranks) ->
            ranks.inOrder(rows.mapPartitions(each -> RowChunks.pack(each, schema)).rdd());
    return planned("allGather", result, false, chunks, gathering(column, result));
  }

  private <T> Dataset<Row> planned(
      String call,
      ResultRows result,
      boolean small,
      Placement<InternalRow, T> placement,
      GangFunction<T, InternalRow> body) {
    request.check(selected.sparkSession());
    return new PlanOperator(
            "Collectives." + call,
            request.describe(),
            input -> input.gang(label(call), request).place(placement).lazy(body, result.schema()))
        .table(selected, result.schema(), small);
  }

  private static Placement<InternalRow, PartialResult> partials(
      VectorColumn column, Reduction reduction) {
    return reduction.partials(
        () -> new ColumnAggregator(column, reduction), rows -> lengthIfCached(column, rows));
  }

  /** Reads the first row's length, but only from a cached input, where that is cheap. */
  private static OptionalLong lengthIfCached(VectorColumn column, JavaRDD<InternalRow> rows) {
    List<Long> first =
        Lineage.isCached(rows.rdd()) ? rows.map(row -> lengthOf(column, row)).take(1) : List.of();
    return first.isEmpty() ? OptionalLong.empty() : OptionalLong.of(first.get(0));
  }

  private static long lengthOf(VectorColumn column, InternalRow row) {
    try {
      return column.length(row, 0);
    } catch (IllegalArgumentException reportedByTheAggregator) {
      return 0;
    }
  }

  private static GangFunction<byte[], InternalRow> gathering(
      VectorColumn column, ResultRows result) {
    return (comm, chunks) -> {
      List<Tensor> mine = new ArrayList<>();
      long length = 0;
      long reserved = 0;
      for (Iterator<InternalRow> rows = RowChunks.unpack(chunks.iterator(), 1); rows.hasNext(); ) {
        RowVector vector = column.read(rows.next(), 0);
        length += vector.length();
        if (length > reserved + HEAP_CHECK_INTERVAL) {
          reserved = reserveForGathering(column, result, length);
        }
        mine.add(vector.dense().asTensor());
      }
      if (comm.sum((long) mine.size()) == 0) {
        return Collections.emptyIterator();
      }
      reserveForGathering(column, result, comm.sum(length));
      Tensor all = Tensors.join(column.type(), comm.allGatherV(Tensors.join(column.type(), mine)));
      return result.write(comm.rank(), new Reduction.Slice(0, all));
    };
  }

  /** Reserves heap for the gathered parts, their concatenation and the result's row. */
  private static long reserveForGathering(VectorColumn column, ResultRows result, long length) {
    int elements = (int) Math.min(length, Integer.MAX_VALUE);
    HeapBudget.reserve(
        2 * length * column.type().bytes() + result.checkSize(elements, elements),
        "Column '" + column.name() + "' holds " + length + " values or more, and gathering them",
        "gather fewer rows",
        SparkTasks::atEnd);
    return length;
  }

  private String label(String call) {
    return "Collectives." + call + "(" + column.name() + ")";
  }

  /** Built-in reducers accumulate floats as doubles, so that many rows lose no precision. */
  private Reduction reduction(ReduceOp op) {
    boolean custom = Checks.present(op, "op").reducer().isPresent();
    ElementType type = custom || resultType(op).isInteger() ? column.type() : ElementType.FLOAT64;
    require(
        type.isInteger() || !List.of(ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR).contains(op),
        "Column '%s' holds %s values; %s expects integers.",
        column.name(),
        column.type(),
        op);
    return new Reduction("Column '" + column.name() + "'", op, type);
  }

  private ElementType resultType(ReduceOp op) {
    return op.equals(ReduceOp.AVG) && column.type().isInteger()
        ? ElementType.FLOAT64
        : column.type();
  }
}
