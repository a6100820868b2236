package io.sparkcollectives.internal.reduce;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangFunction;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.memory.HeapBudget;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.rows.RowVector;
import io.sparkcollectives.internal.rows.VectorColumn;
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
import java.util.function.Supplier;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** The collectives over one vector column of a DataFrame. */
public final class ColumnCalls {
  /** How many values a rank gathers between two looks at its heap. */
  private static final int ADMITTED_AT_ONCE = 1 << 20;

  private final GangRequest request;
  private final VectorColumn column;
  private final Dataset<Row> selected;

  public ColumnCalls(Dataset<?> data, String name, GangRequest request) {
    Column resolved = Frames.column(data, name, "column");

    this.request = request;
    this.column = VectorColumn.of(name, Frames.typeOf(data, resolved));
    this.selected = data.select(resolved);
  }

  public Tensor reduce(ReduceOp op) {
    Reduction reduction = reduction(op);
    return reduction
        .collect(
            GangJob.on(selected)
                .named(label("reduce"))
                .requested(request)
                .place(partials(reduction)))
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
    return planned(call, result, true, partials(reduction), reduction.body(scattered, result));
  }

  public Dataset<Row> allGather() {
    ResultRows result = new ResultRows(column.type(), false);
    StructType schema = selected.schema();
    return planned(
        "allGather",
        result,
        false,
        (rows, ranks) ->
            ranks.inOrder(rows.mapPartitions(each -> RowChunks.pack(each, schema)).rdd()),
        gathering(column, result));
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

  private Placement<InternalRow, Partial> partials(Reduction reduction) {
    return (rows, ranks) ->
        reduction.partials(ranks, rows, folds(column, reduction), lengthIfCached(column, rows));
  }

  /** Looks at one row, where that is cheap and the partitions are best folded where they lie. */
  private static Supplier<OptionalLong> lengthIfCached(
      VectorColumn column, JavaRDD<InternalRow> rows) {
    return () ->
        Lineage.isCached(rows.rdd())
            ? rows.map(row -> lengthOf(column, row)).take(1).stream()
                .mapToLong(length -> length)
                .findAny()
            : OptionalLong.empty();
  }

  private static long lengthOf(VectorColumn column, InternalRow row) {
    try {
      return column.read(row, 0).length();
    } catch (IllegalArgumentException reportedByTheFold) {
      return 0;
    }
  }

  private static GangFunction<byte[], InternalRow> gathering(
      VectorColumn column, ResultRows result) {
    return (comm, chunks) -> {
      List<Tensor> mine = new ArrayList<>();
      long length = 0;
      long admitted = 0;
      for (Iterator<InternalRow> rows = RowChunks.unpack(chunks.iterator(), 1); rows.hasNext(); ) {
        RowVector vector = column.read(rows.next(), 0);
        length += vector.length();
        if (length > admitted + ADMITTED_AT_ONCE) {
          admitted = admitGathered(column, result, length);
        }
        mine.add(vector.dense().asTensor());
      }
      if (comm.sum((long) mine.size()) == 0) {
        return Collections.emptyIterator();
      }
      admitGathered(column, result, comm.sum(length));
      Tensor all = Tensors.join(column.type(), comm.allGatherV(Tensors.join(column.type(), mine)));
      return result.write(comm.rank(), new Reduction.Slice(0, all));
    };
  }

  /** A rank holds the parts and the whole, and then writes it. */
  private static long admitGathered(VectorColumn column, ResultRows result, long length) {
    int elements = (int) Math.min(length, Integer.MAX_VALUE);
    HeapBudget.reserve(
        2 * length * column.type().bytes() + result.admit(elements, elements),
        "Column '" + column.name() + "' holds " + length + " values or more, and gathering them",
        "gather fewer rows",
        SparkTasks::atEnd);
    return length;
  }

  private static Fold.Factory<InternalRow> folds(VectorColumn column, Reduction reduction) {
    return () -> new ColumnFold(column, reduction);
  }

  private String label(String call) {
    return "Collectives." + call + "(" + column.name() + ")";
  }

  /** Built-in reducers add floats as doubles, so that many rows do not wear the sum down. */
  private Reduction reduction(ReduceOp op) {
    boolean own = Checks.present(op, "op").reducer().isPresent();
    ElementType type = own || resultType(op).isInteger() ? column.type() : ElementType.FLOAT64;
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
