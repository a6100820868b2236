package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.mc2.internal.tiles.SparseProducts;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Rows that wait for their results, in memory that is reused. */
final class RowBatch {
  /** Empty for a sparse row. */
  final PackedRows x;

  final List<SparseProducts.Entries> sparse = new ArrayList<>();
  final WaitingRows waiting;

  /** For each row its group, or -1 minus that if the row is sparse. */
  int[] groups = new int[256];

  /** All that its rows take, results included, in elements. */
  long cost;

  RowBatch(PackedRows x, WaitingRows waiting) {
    this.x = x;
    this.waiting = waiting;
  }

  int count() {
    return x.count();
  }

  int groupOf(int row) {
    return groups[row] < 0 ? -1 - groups[row] : groups[row];
  }

  /** For the row whose vector was added last. */
  void setGroup(int group) {
    if (count() > groups.length) {
      groups = Arrays.copyOf(groups, 2 * groups.length);
    }
    groups[count() - 1] = group;
  }

  void clear() {
    x.clear();
    sparse.clear();
    waiting.clear();
    cost = 0;
  }
}
