package io.sparkcollectives.mc2.internal.frame;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.SparseProducts;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/** Copies an operator's rows into a batch, and refuses those that do not fit the weights. */
final class RowReader implements VectorColumn.Target {
  /** With more than this part of its entries, a row is multiplied faster as a dense one. */
  private static final int DENSE = 32;

  /** A row's place in the batch's lists, in elements. */
  private static final int BOOKKEEPING = 8;

  private final RowSpec spec;
  private final Map<Object, Integer> groupsSeen = new HashMap<>();

  // Of the row that is being read.
  private int group;
  private @Nullable RowBatch batch;
  private Span entries = Span.allocate(ElementType.FLOAT64, 0);

  RowReader(RowSpec spec) {
    this.spec = spec;
  }

  void read(InternalRow row, RowBatch batch) {
    this.group = groupOf(row);
    this.batch = batch;
    int[] indices = spec.inputColumn().readInto(row, spec.read()[0], this);
    long elements = spec.groups().ks()[group];
    if (indices == null) {
      batch.setGroup(group);
    } else {
      double[] values = entries.asTensor().toDoubleArray();
      batch.sparse.add(new SparseProducts.Entries(batch.count(), group, indices, values));
      batch.x.add(0);
      batch.setGroup(-1 - group);
      elements = 3L * indices.length + 4 * BOOKKEEPING;
    }
    batch.cost +=
        elements + spec.groups().ns()[group] + batch.waiting.add(row) / Float.BYTES + BOOKKEEPING;
  }

  @Override
  public Span roomFor(int length) {
    return requireNonNull(batch).x.add(checked(length));
  }

  @Override
  public @Nullable Span roomForEntries(int length, int count) {
    if (!spec.products() || (long) count * DENSE > checked(length)) {
      return null;
    }
    entries = Span.allocate(spec.type(), count);
    return entries;
  }

  private int checked(int length) {
    return spec.inputColumn()
        .checkLength(
            length,
            spec.groups().ks()[group],
            () -> spec.lengthIs().replace("%s", spec.groups().keys().get(group)));
  }

  private int groupOf(InternalRow row) {
    GroupColumn column = spec.groupColumn();
    if (column == null) {
      return 0;
    }
    Object key = column.value(row, spec.read()[1]);
    Integer known = groupsSeen.get(key);
    if (known != null) {
      return known;
    }
    int group = spec.groups().indexOf(key.toString());
    if (group < 0) {
      throw Checks.badArgument(
          "Column '%s' holds %s, a group with no weights; expected one of %s.",
          column.name(), key, spec.groups().listed());
    }
    groupsSeen.put(key instanceof UTF8String reused ? reused.clone() : key, group);
    return group;
  }
}
