package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.internal.rows.SideInput;
import io.sparkcollectives.internal.util.Generator;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.LongSummaryStatistics;
import java.util.Optional;
import org.apache.spark.api.java.JavaRDD;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** The pages of all items, in shuffle files from which every executor can fetch them. */
record ReplicatedItems(SideInput pages, long bytes) {
  /**
   * Writes the pages in a job, or returns empty if they take more than {@code limit} bytes. A
   * partition writes at most its share of the limit, so a skewed table that fits is read twice.
   */
  static Optional<ReplicatedItems> write(JavaRDD<byte[]> pages, long limit) {
    long share = limit / Math.max(1, pages.getNumPartitions());
    SideInput first = upTo(pages, share, limit);
    LongSummaryStatistics sizes =
        first.notes().stream()
            .mapToLong(note -> ByteBuffer.wrap(note).getLong())
            .summaryStatistics();
    if (sizes.getSum() > limit) {
      return Optional.empty();
    }
    SideInput whole = sizes.getMax() <= share ? first : upTo(pages, Long.MAX_VALUE, Long.MAX_VALUE);
    return Optional.of(new ReplicatedItems(whole, sizes.getSum()));
  }

  private static SideInput upTo(JavaRDD<byte[]> pages, long share, long limit) {
    return new SideInput(pages.mapPartitions(own -> records(own, share, limit)));
  }

  /** Emits the pages that fit the share, and then their total size, counted up to the limit. */
  private static Iterator<Tuple2<Integer, byte[]>> records(
      Iterator<byte[]> pages, long share, long limit) {
    return Generator.iterator(
        new Generator<>() {
          private long bytes;
          private boolean ended;

          @Override
          public @Nullable Tuple2<Integer, byte[]> next() {
            if (ended) {
              return null;
            }
            while (bytes <= limit && pages.hasNext()) {
              byte[] page = pages.next();
              bytes += page.length;
              if (bytes <= share) {
                return new Tuple2<>(SideInput.CHUNK, page);
              }
            }
            ended = true;
            return new Tuple2<>(
                SideInput.NOTE, ByteBuffer.allocate(Long.BYTES).putLong(bytes).array());
          }
        });
  }
}
