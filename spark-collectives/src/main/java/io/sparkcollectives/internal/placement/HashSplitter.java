package io.sparkcollectives.internal.placement;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * Splits one partition's items into equal shares that do not depend on the items' order. The first
 * pass builds a histogram of their hashes. Its prefix sums give each item its position in hash
 * order in the second pass, as in a counting sort.
 */
final class HashSplitter {
  private static final int BUCKET_BITS = 16;

  /** Key hashes decide only if no bucket holds more than 1/16 of a share; else content does. */
  private static final int KEYS_PER_SHARE = 16;

  private final int shares;
  private final long[] byKey = new long[(1 << BUCKET_BITS) + 1];
  private final long[] byContent = new long[(1 << BUCKET_BITS) + 1];

  /** Items seen so far by content hash, for the few buckets that span several shares. */
  private final Map<Long, Long> copies = new HashMap<>();

  private long total;
  private boolean keyed;

  HashSplitter(int shares) {
    this.shares = shares;
  }

  void count(long key, long content) {
    byKey[bucket(key) + 1]++;
    byContent[bucket(content) + 1]++;
    total++;
  }

  void endCounting() {
    // A few keys may share a bucket by chance.
    long allowed = Math.max(total / shares / KEYS_PER_SHARE, total < 2L * shares ? 1 : 2);
    keyed = Arrays.stream(byKey).allMatch(count -> count <= allowed);
    Arrays.parallelPrefix(keyed ? byKey : byContent, Long::sum);
  }

  /** Gives an item's share, in the second pass. */
  int shareOf(long key, long content) {
    long hash = keyed ? key : content;
    long[] starts = keyed ? byKey : byContent;
    long first = starts[bucket(hash)];
    long last = starts[bucket(hash) + 1] - 1;
    // Items with one key may differ, so they stay together. Equal items are interchangeable.
    boolean whole = keyed || shareAt(first) == shareAt(last);
    return shareAt(whole ? first : first + copies.merge(hash, 1L, Long::sum) - 1);
  }

  private int shareAt(long position) {
    return (int) (position * shares / total);
  }

  private static int bucket(long hash) {
    return (int) (hash >>> (Long.SIZE - BUCKET_BITS));
  }
}
