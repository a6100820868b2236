package io.sparkcollectives.mc2.internal.matmul;

import static com.google.common.collect.Iterators.transform;
import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.frame.GroupColumn;
import io.sparkcollectives.mc2.internal.frame.WeightGroups;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** A DataFrame of weights (group, row, values) or of biases (group, values). */
final class TableParameters extends Parameters {
  /** A limit far above any model's width, which keeps the bit set of seen rows small. */
  private static final int MAX_ROWS = 1 << 27;

  /** One row of the table: a row of a group's weight matrix, or a group's bias. */
  record ParameterRow(String group, int row, Span values) {
    /** The sum of these hashes identifies a table, whatever the order of its rows. */
    long hash() {
      byte[] bytes = values.toBytes();
      byte[] place = (row + " " + values.type() + " " + group).getBytes(StandardCharsets.UTF_8);
      return UnsafeRows.hash(bytes, bytes.length, UnsafeRows.hash(place, place.length, 0));
    }
  }

  /**
   * Reads rows that hold the values, the row number (for weights), and the group (if named).
   *
   * @param role "weights" or "biases"
   * @param rowType null for biases
   */
  record Reader(
      String role, VectorColumn values, @Nullable DataType rowType, @Nullable GroupColumn groups)
      implements Serializable {
    ParameterRow read(InternalRow row) {
      String group = groups == null ? "0" : groups.value(row, rowType == null ? 1 : 2).toString();
      long index = 0;
      if (rowType != null) {
        Number given = row.isNullAt(1) ? null : (Number) row.get(1, rowType);
        if (given == null || given.longValue() < 0 || given.longValue() >= MAX_ROWS) {
          throw Checks.badArgument(
              "Column 'weights.row' holds %s for group %s; expected 0 to %d.",
              given, group, MAX_ROWS - 1);
        }
        index = given.longValue();
      }
      ElementType type = values.type().isInteger() ? ElementType.FLOAT64 : values.type();
      Span[] vector = new Span[1];
      values.readInto(row, 0, length -> vector[0] = Span.allocate(type, length));
      return new ParameterRow(group, (int) index, vector[0]);
    }

    ParameterSummary summarize(Iterator<InternalRow> rows) {
      ParameterSummary summary = new ParameterSummary(role);
      while (summary.isValid() && rows.hasNext()) {
        InternalRow row = rows.next();
        summary.add(() -> read(row));
      }
      return summary;
    }

    /** {@code keys} are the table's groups when it was summarized, sorted. */
    WeightPages.Run run(
        ParameterRow entry, List<String> keys, WeightGroups known, ElementType type) {
      int group = Collections.binarySearch(keys, entry.group(), GroupColumn.ORDER);
      if (group < 0
          || entry.values().count() != known.ns()[group]
          || (rowType != null && entry.row() >= known.ks()[group])) {
        throw WeightPages.changed(entry.group());
      }
      ElementType wanted = rowType == null ? Operands.biasType(type) : type;
      Span converted =
          entry.values().type() == wanted ? entry.values() : entry.values().copyAs(wanted);
      return new WeightPages.Run(
          group, rowType == null ? WeightPages.BIAS : entry.row(), 1, converted);
    }
  }

  private final Reader reader;

  private TableParameters(Dataset<Row> table, Reader reader) {
    super(reader.values().type(), reader.groups() != null, table);
    this.reader = reader;
  }

  static TableParameters of(String role, Dataset<?> data) {
    require(
        !data.isStreaming(), "%s is a stream; expected a DataFrame that can be read whole.", role);
    List<Column> columns = new ArrayList<>();
    Function<String, DataType> select =
        name -> {
          Column column = Frames.column(data, name, "A column of " + role);
          columns.add(column);
          return Frames.typeOf(data, column);
        };
    VectorColumn values = VectorColumn.of(role + ".values", select.apply("values"));
    DataType rowType = role.equals("weights") ? select.apply("row") : null;
    if (rowType != null) {
      require(
          GroupColumn.isInteger(rowType),
          "Column 'weights.row' is %s; expected integers.",
          rowType.catalogString());
    }
    GroupColumn groups =
        Frames.has(data, "group") ? new GroupColumn(role + ".group", select.apply("group")) : null;
    return new TableParameters(
        data.select(columns.toArray(Column[]::new)), new Reader(role, values, rowType, groups));
  }

  @Override
  ParameterSummary summary() {
    String job = "Mc2: checking the " + reader.role();
    return ParameterSummary.merged(
        reader.role(), Frames.summarize(requireNonNull(table), job, reader::summarize));
  }

  @Override
  Snapshot snapshot(SparkSession session, Iterator<PlanOperator.Table> tables) {
    JavaRDD<InternalRow> rows = tables.next().rows();
    var summary = ParameterSummary.merged(reader.role(), Frames.summarize(rows, reader::summarize));
    return new TableSnapshot(session, rows, reader, summary);
  }

  private record TableSnapshot(
      SparkSession session, JavaRDD<InternalRow> rows, Reader reader, ParameterSummary summary)
      implements Snapshot {
    @Override
    public Optional<JavaRDD<byte[]>> toShuffle(WeightGroups groups, ElementType type) {
      Reader reader = reader(); // A local, so that the closure does not capture this snapshot.
      List<String> keys = summary.keys();
      return Optional.of(
          rows.mapPartitions(
              each ->
                  WeightPages.write(
                      transform(each, row -> reader.run(reader.read(row), keys, groups, type)))));
    }

    @Override
    public List<WeightBroadcasts.Page> broadcast(WeightGroups groups, ElementType type) {
      return WeightBroadcasts.find(session, List.of(reader.role(), type, summary.hash()))
          .orElseGet(() -> collect(groups, type));
    }

    /** The table may have changed since its summary, so each page comes with its own hash. */
    private List<WeightBroadcasts.Page> collect(WeightGroups groups, ElementType type) {
      Reader reader = reader();
      List<String> keys = summary.keys();
      FlatMapFunction<Iterator<InternalRow>, Tuple2<byte[], Long>> toPages =
          each -> {
            AtomicLong hash = new AtomicLong();
            Iterator<WeightPages.Run> runs =
                transform(
                    each,
                    row -> {
                      ParameterRow entry = reader.read(row);
                      hash.addAndGet(entry.hash());
                      return reader.run(entry, keys, groups, type);
                    });
            return transform(
                WeightPages.write(runs), page -> new Tuple2<>(page, hash.getAndSet(0)));
          };
      List<Tuple2<byte[], Long>> pages = rows.mapPartitions(toPages).collect();
      long hash = pages.stream().mapToLong(Tuple2::_2).sum();
      return WeightBroadcasts.send(
          session, List.of(reader.role(), type, hash), pages.stream().map(Tuple2::_1).toList());
    }
  }
}
