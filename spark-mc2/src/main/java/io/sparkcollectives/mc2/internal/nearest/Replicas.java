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

/** The pages of all items, where every executor can fetch them. */
record Replicas(SideInput pages, long bytes) {
  /**
   * Runs a job. Empty if the pages take more than {@code limit}. A partition writes no more than
   * its share of that, so a skewed table that fits is read a second time.
   */
  static Optional<Replicas> write(JavaRDD<byte[]> pages, long limit) {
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
    return Optional.of(new Replicas(whole, sizes.getSum()));
  }

  private static SideInput upTo(JavaRDD<byte[]> pages, long share, long limit) {
    return new SideInput(pages.mapPartitions(own -> records(own, share, limit)));
  }

  /** The pages within the share, and a note of their size, counted until it passes the limit. */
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
