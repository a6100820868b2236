package io.sparkcollectives.internal.reduce;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.rows.VectorColumn.RowVector;
import java.util.Arrays;
import java.util.Objects;

/** A sum of sparse vectors, in a hash table of its entries. */
final class SparseSum {
  /** With entries for over 1/16 of the length, a dense array is faster and no larger. */
  private static final int CROWDED = 16;

  private final int length;

  /** Open addressing: each slot has an index plus one, or 0 if it is free. */
  private int[] keys = new int[16];

  private double[] sums = new double[16];
  private int entries;

  SparseSum(int length) {
    this.length = length;
  }

  void add(RowVector vector) {
    int[] indices = requireNonNull(vector.indices());
    double[] values = (double[]) vector.values().compactArray();
    for (int i = 0; i < indices.length; i++) {
      if (2 * entries >= keys.length) {
        grow();
      }
      int slot = slotOf(Objects.checkIndex(indices[i], length) + 1);
      sums[slot] += values[i];
    }
  }

  /** Adds a sparse vector to a FLOAT64 tensor in place, and gives that tensor. */
  static Tensor addTo(Tensor total, RowVector vector) {
    int[] indices = requireNonNull(vector.indices());
    double[] values = (double[]) vector.values().compactArray();
    double[] sums = (double[]) Span.of(total).array();
    for (int i = 0; i < indices.length; i++) {
      sums[indices[i]] += values[i];
    }
    return total;
  }

  private int slotOf(int key) {
    int slot = (key * 0x9E3779B9) >>> Integer.numberOfLeadingZeros(keys.length - 1);
    while (keys[slot] != 0 && keys[slot] != key) {
      slot = (slot + 1) & (keys.length - 1);
    }
    entries += keys[slot] == 0 ? 1 : 0;
    keys[slot] = key;
    return slot;
  }

  private void grow() {
    int[] oldKeys = keys;
    double[] oldSums = sums;
    keys = new int[2 * oldKeys.length];
    sums = new double[keys.length];
    entries = 0;
    for (int i = 0; i < oldKeys.length; i++) {
      if (oldKeys[i] != 0) {
        sums[slotOf(oldKeys[i])] = oldSums[i];
      }
    }
  }

  boolean isCrowded() {
    return entries > length / CROWDED;
  }

  /** Gives the entries sorted by index. Slot order would cause collisions in the next table. */
  RowVector result() {
    int[] indices =
        Arrays.stream(keys).filter(key -> key != 0).map(key -> key - 1).sorted().toArray();
    double[] values =
        Arrays.stream(indices).mapToDouble(index -> sums[slotOf(index + 1)]).toArray();
    return new RowVector(length, indices, Span.of(Tensor.of(values)));
  }
}
