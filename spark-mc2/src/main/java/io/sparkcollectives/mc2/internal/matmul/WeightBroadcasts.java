package io.sparkcollectives.mc2.internal.matmul;

import io.sparkcollectives.mc2.internal.tiles.Sharding;
import java.io.Serializable;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.SparkSession;

/**
 * A cache of weight broadcasts by content, so that another query does not send the same weights
 * again. It holds them weakly: Spark removes a broadcast once no plan refers to it.
 */
final class WeightBroadcasts {
  /** One broadcast page. Its id holds a hash of the weights, which keys the executors' cache. */
  record Page(List<Object> id, Broadcast<byte[]> bytes, List<WeightPages.Place> places)
      implements Serializable {
    boolean isNeededBy(int rank, Sharding sharding) {
      return places.stream().anyMatch(place -> place.isNeededBy(rank, sharding));
    }
  }

  private static final Map<List<Object>, List<WeakReference<Page>>> IN_USE = new HashMap<>();

  private WeightBroadcasts() {}

  static synchronized Optional<List<Page>> find(SparkSession session, Object content) {
    return Optional.ofNullable(IN_USE.get(key(session, content)))
        .map(known -> known.stream().map(WeakReference::get).toList())
        .filter(pages -> pages.stream().allMatch(Objects::nonNull));
  }

  private static List<Object> key(SparkSession session, Object content) {
    return List.of(
        session.sparkContext().applicationId(), session.sparkContext().startTime(), content);
  }

  /** Broadcasts and caches the pages. Small pages are joined first. */
  static List<Page> send(SparkSession session, Object content, List<byte[]> pages) {
    JavaSparkContext context = new JavaSparkContext(session.sparkContext());
    List<Page> sent = new ArrayList<>();
    for (int from = 0, to; from < pages.size(); from = to) {
      int length = 0;
      for (to = from; to < pages.size() && length < WeightPages.PAGE_BYTES; to++) {
        length += pages.get(to).length;
      }
      byte[] joined = pages.get(from);
      if (to - from > 1) {
        joined = new byte[length];
        pages.subList(from, to).forEach(ByteBuffer.wrap(joined)::put);
      }
      sent.add(
          new Page(key(session, content), context.broadcast(joined), WeightPages.places(joined)));
    }
    remember(key(session, content), sent);
    return sent;
  }

  private static synchronized void remember(List<Object> key, List<Page> pages) {
    IN_USE.values().removeIf(known -> known.stream().anyMatch(page -> page.refersTo(null)));
    IN_USE.put(key, pages.stream().map(WeakReference::new).toList());
  }
}
