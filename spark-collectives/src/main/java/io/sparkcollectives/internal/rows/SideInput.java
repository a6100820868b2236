package io.sparkcollectives.internal.rows;

import io.sparkcollectives.internal.spark.RankShuffledRDD;
import io.sparkcollectives.internal.spark.SideInputRDD;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function2;
import scala.Tuple2;

/**
 * A broadcast that does not pass through the driver. Its chunks lie in shuffle files, and every
 * task of a later stage may read all of them. The driver gets only small notes that describe them.
 * Neither chunks nor notes have an order.
 */
public final class SideInput {
  /** The key of a record for the driver. */
  public static final int NOTE = 0;

  /** The key of a record for the tasks. */
  public static final int CHUNK = 1;

  private final JavaRDD<byte[]> shuffled;

  public SideInput(JavaRDD<Tuple2<Integer, byte[]>> records) {
    shuffled =
        RankShuffledRDD.ofChunks(records.rdd(), records.rdd(), 2, null).toJavaRDD().map(Tuple2::_2);
  }

  /** Collects the notes. That job also writes the chunks. */
  public List<byte[]> notes() {
    return shuffled.collectPartitions(new int[] {NOTE})[0];
  }

  /**
   * The function gets a partition's items and all chunks, which are fetched if it reads them.
   *
   * @param costly whether the function takes far longer than fetching the items. Any executor of
   *     their host may then run it, where Spark would wait for the one that has them
   */
  public <T> JavaRDD<T> mapPartitions(
      JavaRDD<T> items,
      boolean costly,
      Function2<Iterator<T>, Iterator<byte[]>, Iterator<T>> function) {
    return new SideInputRDD<>(items.rdd(), shuffled.rdd(), CHUNK, costly)
        .toJavaRDD()
        .flatMap(both -> function.call(both._1(), both._2()));
  }
}
