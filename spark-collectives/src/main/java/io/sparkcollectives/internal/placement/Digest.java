package io.sparkcollectives.internal.placement;

import io.sparkcollectives.internal.spark.UnsafeRows;

/**
 * What tells an item from others when its position cannot.
 *
 * @param key a hash of the parts that a rerun gives exactly, unlike a sum of floats or a collected
 *     list
 * @param content a hash of all of it
 * @param bytes roughly its size
 */
public record Digest(long key, long content, long bytes) {
  public static long hash(byte[] bytes) {
    return UnsafeRows.hash(bytes);
  }
}
