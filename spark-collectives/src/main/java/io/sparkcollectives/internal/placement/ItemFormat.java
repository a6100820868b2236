package io.sparkcollectives.internal.placement;

import java.io.IOException;
import java.io.OutputStream;
import java.io.Serializable;
import java.util.function.Function;

/** How {@link ItemPartitioner} hashes items of one kind, and writes them to chunks of bytes. */
interface ItemFormat<T> extends Serializable {
  /**
   * Identifies an item when the input has no fixed order.
   *
   * @param key a hash of the parts that a rerun repeats exactly, unlike a sum of floats
   * @param content a hash of the whole item
   * @param bytes roughly the item's size
   */
  record Hashes(long key, long content, long bytes) {}

  /** Adds items to one chunk. */
  interface ItemWriter<T> {
    void write(T item) throws IOException;

    default void finish() {}
  }

  /** Makes a hash function for one task. */
  Function<T, Hashes> hasher();

  ItemWriter<T> writer(OutputStream chunk);
}
