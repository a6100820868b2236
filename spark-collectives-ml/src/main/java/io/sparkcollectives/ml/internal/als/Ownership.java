package io.sparkcollectives.ml.internal.als;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.rows.RowBlock;
import io.sparkcollectives.ml.internal.rows.Rows;

/**
 * Says which rank owns each id of one side, and in which of its blocks. Ids are hashed into
 * buckets, and the buckets are cut into runs of about equally many ratings.
 */
final class Ownership {
  private static final int BUCKET_BITS = 16;

  private final int[] ranks = new int[1 << BUCKET_BITS];
  private final int[] blocks = new int[1 << BUCKET_BITS];

  /** The most blocks that a rank has. */
  final int mostBlocks;

  /** A collective call. {@code side} is the place of the ids in a row. */
  Ownership(Rows rows, int side, long ratingsPerBlock) {
    long[] counts = new long[ranks.length];
    for (RowBlock block : rows) {
      double[] ids = block.values();
      for (int at = side; at < ids.length; at += 2) {
        counts[bucket((int) ids[at])]++;
      }
    }
    rows.comm().allReduce(Tensor.of(counts), ReduceOp.SUM);
    int size = rows.comm().size();
    long perRank = rows.count() / size + 1;
    mostBlocks = (int) Math.min(ranks.length, (perRank + ratingsPerBlock - 1) / ratingsPerBlock);
    long before = 0;
    for (int bucket = 0; bucket < counts.length; before += counts[bucket++]) {
      long middle = before + counts[bucket] / 2;
      ranks[bucket] = (int) (middle / perRank);
      blocks[bucket] = (int) (middle % perRank * mostBlocks / perRank);
    }
  }

  private static int bucket(int id) {
    return (int) ((id * 0x9e3779b97f4a7c15L) >>> (Long.SIZE - BUCKET_BITS));
  }

  int rank(int id) {
    return ranks[bucket(id)];
  }

  int block(int id) {
    return blocks[bucket(id)];
  }
}
