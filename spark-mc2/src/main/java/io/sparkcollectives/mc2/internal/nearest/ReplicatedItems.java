package io.sparkcollectives.mc2.internal.nearest;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.internal.rows.SideInput;
import io.sparkcollectives.internal.util.Generator;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.LongSummaryStatistics;
import java.util.Optional;
import org.apache.spark.api.java.JavaRDD;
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
    long[] bytes = {0};
    Iterator<Tuple2<Integer, byte[]>> chunks =
        Generator.iterator(
            () -> {
              while (bytes[0] <= limit && pages.hasNext()) {
                byte[] page = pages.next();
                bytes[0] += page.length;
                if (bytes[0] <= share) {
                  return new Tuple2<>(SideInput.CHUNK, page);
                }
              }
              return null;
            });
    return concat(
        chunks,
        transform(
            singletonIterator(bytes),
            sum ->
                new Tuple2<>(
                    SideInput.NOTE, ByteBuffer.allocate(Long.BYTES).putLong(sum[0]).array())));
  }
}
