package io.sparkcollectives.ml.internal.als;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;

/** Cuts arrays of ints into parts, and sends those to their ranks. */
final class IntParts {
  private IntParts() {}

  /** A collective call. Sends each rank its part, and gives the parts for this one. */
  static int[][] exchange(Communicator comm, int[][] parts) {
    return comm.allToAllV(Stream.of(parts).map(part -> Tensor.of(part)).toList()).stream()
        .map(Tensor::toIntArray)
        .toArray(int[][]::new);
  }

  /** Groups entries of so many ints by their first. */
  static int[][] grouped(int[] entries, int fields, int groups, IntUnaryOperator groupOf) {
    if (groups == 1) {
      return new int[][] {entries};
    }
    int[] lengths = new int[groups];
    int[] chosen = new int[entries.length / fields];
    for (int i = 0; i < chosen.length; i++) {
      chosen[i] = groupOf.applyAsInt(entries[i * fields]);
      lengths[chosen[i]] += fields;
    }
    int[][] grouped = new int[groups][];
    Arrays.setAll(grouped, group -> new int[lengths[group]]);
    Arrays.fill(lengths, 0);
    for (int i = 0; i < chosen.length; i++) {
      int[] target = grouped[chosen[i]];
      int at = lengths[chosen[i]];
      lengths[chosen[i]] = at + fields;
      for (int field = 0; field < fields; field++) {
        target[at + field] = entries[i * fields + field];
      }
    }
    return grouped;
  }
}
