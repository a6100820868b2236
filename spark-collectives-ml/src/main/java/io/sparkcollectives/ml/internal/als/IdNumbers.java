package io.sparkcollectives.ml.internal.als;

import java.util.Arrays;

/**
 * Numbers ids from 0 on, in the order in which they are added. It is a hash table without boxes.
 */
final class IdNumbers {
  private int[] ids = new int[16];
  private int size;

  /** Each slot has an id above its number plus one, or 0 if it is free. */
  private long[] slots = new long[32];

  /** The id's number, which it gets now if it has none. */
  int add(int id) {
    int slot = slotOf(id);
    if (slots[slot] != 0) {
      return (int) slots[slot] - 1;
    }
    ids[size++] = id;
    slots[slot] = ((long) id << 32) | size;
    if (size == ids.length) {
      ids = Arrays.copyOf(ids, 2 * size);
      slots = new long[4 * size];
      for (int number = 0; number < size; number++) {
        slots[slotOf(ids[number])] = ((long) ids[number] << 32) | (number + 1);
      }
    }
    return size - 1;
  }

  /** -1 for an id that has not been added. */
  int numberOf(int id) {
    return (int) slots[slotOf(id)] - 1;
  }

  private int slotOf(int id) {
    int mask = slots.length - 1;
    int slot = (int) ((id * 0xd6e8feb86659fd93L) >>> 33) & mask;
    while (slots[slot] != 0 && (int) (slots[slot] >> 32) != id) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  int id(int number) {
    return ids[number];
  }

  int size() {
    return size;
  }
}
