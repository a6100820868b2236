package io.sparkcollectives.internal.placement;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * Splits one partition's items into equal shares, the same in whatever order they come. It is a
 * counting sort by hash that moves nothing: a first pass counts the items of each bucket, and that
 * gives each item its place in the second.
 */
final class HashSplitter {
  private static final int BUCKET_BITS = 16;

  /** Keys are used if none has more than this part of a share. */
  private static final int KEYS_PER_SHARE = 16;

  private final int shares;
  private final long[] byKey = new long[(1 << BUCKET_BITS) + 1];
  private final long[] byContent = new long[(1 << BUCKET_BITS) + 1];

  /** How often each content has come, in the few buckets that lie in more than one share. */
  private final Map<Long, Long> copies = new HashMap<>();

  private long total;
  private boolean keyed;

  HashSplitter(int shares) {
    this.shares = shares;
  }

  void count(Digest item) {
    byKey[bucket(item.key()) + 1]++;
    byContent[bucket(item.content()) + 1]++;
    total++;
  }

  /** Ends the first pass. */
  void settle() {
    // A few keys may share a bucket by chance.
    long allowed = Math.max(total / shares / KEYS_PER_SHARE, total < 2L * shares ? 1 : 2);
    keyed = Arrays.stream(byKey).allMatch(count -> count <= allowed);
    Arrays.parallelPrefix(keyed ? byKey : byContent, Long::sum);
  }

  /** The hash on which an item's share depends. */
  long decisive(long key, long content) {
    return keyed ? key : content;
  }

  int shareOf(long decisive) {
    long[] starts = keyed ? byKey : byContent;
    long first = starts[bucket(decisive)];
    long last = starts[bucket(decisive) + 1] - 1;
    // Items with one key may differ, so they stay together. Of equal items any may go anywhere.
    boolean whole = keyed || shareAt(first) == shareAt(last);
    return shareAt(whole ? first : first + copies.merge(decisive, 1L, Long::sum) - 1);
  }

  private int shareAt(long place) {
    return (int) (place * shares / total);
  }

  private static int bucket(long hash) {
    return (int) (hash >>> (Long.SIZE - BUCKET_BITS));
  }
}
