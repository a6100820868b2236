package io.sparkcollectives.mc2.internal.frame;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.jspecify.annotations.Nullable;

/** A DataFrame of weights (group, row, values) or of biases (group, values). */
record TableParameters(Dataset<Row> selected, Reader reader) implements Parameters {
  /** Far above any model's width, and keeps the record of the rows seen small. */
  private static final int MAX_ROWS = 1 << 27;

  record Entry(String group, int row, Span values) {
    /** Their sum tells one table from another, in whatever order it is read. */
    long hash() {
      byte[] bytes = values.toBytes();
      byte[] place = (row + " " + values.type() + " " + group).getBytes(StandardCharsets.UTF_8);
      return UnsafeRows.hash(bytes, bytes.length, UnsafeRows.hash(place, place.length, 0));
    }
  }

  /**
   * Of rows with the values, the row's number if they are weights, and the group if there is one.
   *
   * @param role "weights" or "biases"
   */
  record Reader(
      String role, VectorColumn values, @Nullable DataType rowType, @Nullable GroupColumn groups)
      implements Serializable {
    Entry read(InternalRow row) {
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
      return new Entry(group, (int) index, values.read(row, 0).dense());
    }

    ParameterSummary summarize(Iterator<InternalRow> rows) {
      ParameterSummary summary = new ParameterSummary(role);
      while (summary.isSound() && rows.hasNext()) {
        InternalRow row = rows.next();
        summary.add(() -> read(row));
      }
      return summary;
    }

    WeightPages.Run run(Entry entry, Groups known, ElementType type) {
      int group = groups == null ? 0 : known.indexOf(entry.group());
      if (group < 0
          || entry.values().count() != known.ns()[group]
          || (rowType != null && entry.row() >= known.ks()[group])) {
        throw Shard.changed(entry.group());
      }
      ElementType wanted = rowType == null ? Operands.biasType(type) : type;
      Span converted =
          entry.values().type() == wanted ? entry.values() : entry.values().copyAs(wanted);
      return new WeightPages.Run(
          group, rowType == null ? WeightPages.BIAS : entry.row(), 1, converted);
    }
  }

  static TableParameters of(String role, Dataset<Row> data) {
    require(
        !data.isStreaming(), "%s is a stream; expected a DataFrame that can be read whole.", role);
    List<Column> columns = new ArrayList<>();
    Function<String, DataType> take =
        name -> {
          Column column = Frames.column(data, name, "A column of " + role);
          columns.add(column);
          return Frames.typeOf(data, column);
        };
    VectorColumn values = VectorColumn.of(role + ".values", take.apply("values"));
    DataType rowType = role.equals("weights") ? take.apply("row") : null;
    if (rowType != null) {
      require(
          GroupColumn.isInteger(rowType),
          "Column 'weights.row' is %s; expected integers.",
          rowType.catalogString());
    }
    GroupColumn groups =
        Frames.has(data, "group") ? new GroupColumn(role + ".group", take.apply("group")) : null;
    return new TableParameters(
        data.select(columns.toArray(Column[]::new)), new Reader(role, values, rowType, groups));
  }

  @Override
  public ElementType valueType() {
    return reader.values().type();
  }

  @Override
  public boolean isKeyed() {
    return reader.groups() != null;
  }

  @Override
  public Optional<Dataset<Row>> table() {
    return Optional.of(selected);
  }

  @Override
  public ParameterSummary summary() {
    return ParameterSummary.merged(
        reader.role(),
        Frames.summarize(selected, "Mc2: checking the " + reader.role(), reader::summarize));
  }

  @Override
  public Snapshot in(SparkSession session, Iterator<PlanOperator.Table> tables) {
    JavaRDD<InternalRow> rows = tables.next().rows();
    return new InQuery(
        session,
        rows,
        reader,
        ParameterSummary.merged(reader.role(), Frames.summarize(rows, reader::summarize)));
  }

  private record InQuery(
      SparkSession session, JavaRDD<InternalRow> rows, Reader reader, ParameterSummary summary)
      implements Snapshot {
    @Override
    public Optional<JavaRDD<byte[]>> toShuffle(Groups groups, ElementType type) {
      Reader own = reader;
      return Optional.of(
          rows.mapPartitions(
              each ->
                  WeightPages.write(transform(each, row -> own.run(own.read(row), groups, type)))));
    }

    @Override
    public List<Broadcasts.Page> broadcast(Groups groups, ElementType type) {
      return Broadcasts.find(session, List.of(reader.role(), type, summary.hash()))
          .orElseGet(() -> collect(groups, type));
    }

    /** The table may have changed since its summary, so each partition ends with its own hash. */
    private List<Broadcasts.Page> collect(Groups groups, ElementType type) {
      Reader own = reader;
      List<byte[]> pages =
          new ArrayList<>(
              rows.mapPartitions(
                      each -> {
                        long[] hash = {0};
                        Iterator<WeightPages.Run> runs =
                            transform(
                                each,
                                row -> {
                                  Entry entry = own.read(row);
                                  hash[0] += entry.hash();
                                  return own.run(entry, groups, type);
                                });
                        return concat(
                            WeightPages.write(runs),
                            transform(
                                singletonIterator(hash),
                                sum -> ByteBuffer.allocate(Long.BYTES).putLong(sum[0]).array()));
                      })
                  .collect());
      long hash =
          pages.stream()
              .filter(page -> page.length == Long.BYTES)
              .mapToLong(page -> ByteBuffer.wrap(page).getLong())
              .sum();
      pages.removeIf(page -> page.length == Long.BYTES);
      return Broadcasts.send(session, List.of(reader.role(), type, hash), pages);
    }
  }
}
