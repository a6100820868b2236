package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.mc2.internal.tiles.SparseMultiplier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/** A batch of input rows that wait for their results. Its memory is reused. */
public final class RowBatch implements VectorColumn.Target {
  /** A sparse vector with over 1/32 of its entries set is multiplied faster as a dense one. */
  private static final int DENSE_RATIO = 32;

  /** The cost of a row's entries in the batch's lists, in elements. */
  private static final int ROW_OVERHEAD = 8;

  /** The dense vectors. A sparse row has an empty one. */
  public final PackedRows x;

  public final List<SparseMultiplier.SparseRow> sparse = new ArrayList<>();

  /** Each row's group g; for a sparse row -1 - g, which dense multipliers skip. */
  public int[] groups = new int[256];

  final WaitingRows waiting;

  /** The memory that the rows and their results take, in elements. */
  long cost;

  private final RowSpec spec;
  private final Map<Object, Integer> groupByKey = new HashMap<>();

  // The group of the row that is being read, and its values if it is sparse.
  private int group;
  private Span entries = Span.allocate(ElementType.FLOAT64, 0);

  RowBatch(RowSpec spec, int expectedElements) {
    ElementType accumulator = Device.accumulatorOf(spec.type());
    this.spec = spec;
    this.x = new PackedRows(spec.linear() ? spec.type() : accumulator, expectedElements);
    this.waiting = new WaitingRows(spec.schema(), spec.kept(), accumulator);
  }

  int count() {
    return x.count();
  }

  int groupOf(int row) {
    return groups[row] < 0 ? -1 - groups[row] : groups[row];
  }

  void clear() {
    x.clear();
    sparse.clear();
    waiting.clear();
    cost = 0;
  }

  /** Copies a row into the batch, and refuses one that does not fit the weights. */
  void add(InternalRow row) {
    int position = count();
    if (position == groups.length) {
      groups = Arrays.copyOf(groups, 2 * groups.length);
    }
    group = lookUpGroup(row);
    int[] indices = spec.inputColumn().readInto(row, spec.read()[0], this);
    groups[position] = indices == null ? group : -1 - group;
    long elements = spec.groups().ks()[group];
    if (indices != null) {
      double[] values = entries.asTensor().toDoubleArray();
      sparse.add(new SparseMultiplier.SparseRow(position, group, indices, values));
      x.add(0);
      elements = 3L * indices.length + 4 * ROW_OVERHEAD;
    }
    cost += elements + spec.groups().ns()[group] + waiting.add(row) / Float.BYTES + ROW_OVERHEAD;
  }

  @Override
  public Span roomFor(int length) {
    return x.add(checkLength(length));
  }

  @Override
  public @Nullable Span roomForEntries(int length, int count) {
    if (!spec.linear() || (long) count * DENSE_RATIO > checkLength(length)) {
      return null;
    }
    entries = Span.allocate(spec.type(), count);
    return entries;
  }

  private int checkLength(int length) {
    WeightGroups all = spec.groups();
    return spec.inputColumn()
        .checkLength(
            length, all.ks()[group], () -> all.lengthSource().replace("%s", all.keys().get(group)));
  }

  private int lookUpGroup(InternalRow row) {
    GroupColumn column = spec.groups().column();
    if (column == null) {
      return 0;
    }
    Object key = column.value(row, spec.read()[1]);
    Integer found = groupByKey.get(key);
    if (found == null) {
      found = spec.groups().indexOf(key.toString());
      if (found < 0) {
        throw Checks.badArgument(
            "Column '%s' holds %s, a group with no weights; expected one of %s.",
            column.name(), key, spec.groups().listed());
      }
      groupByKey.put(key instanceof UTF8String reused ? reused.clone() : key, found);
    }
    return found;
  }
}
