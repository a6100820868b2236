package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.util.Iterators;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashSet;
import java.util.Set;
import org.apache.spark.Dependency;
import org.apache.spark.HashPartitioner;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;

/** Brings an input to one partition for each rank, in an order that is the same on every run. */
public final class Placement {
  private static final int POSITION_BITS = 40;

  /** Where items go when there are more or fewer partitions than ranks. */
  public enum Spread {
    /** One to each rank in turn, so that all get as many. */
    EVENLY,
    /** Neighbouring partitions go to one rank, so that rank order is input order. */
    IN_ORDER
  }

  private Placement() {}

  /** Whether Spark lets the input share a stage with the ranks. */
  public static boolean fits(RDD<?> input, int ranks) {
    Set<RDD<?>> seen = new HashSet<>(Set.of(input));
    Deque<RDD<?>> open = new ArrayDeque<>(seen);
    while (!open.isEmpty()) {
      RDD<?> rdd = open.pop();
      if (rdd.getNumPartitions() != ranks || rdd.isBarrier()) {
        return false;
      }
      for (Dependency<?> dependency : Scala.list(rdd, "dependencies", Dependency.class)) {
        if (!(dependency instanceof ShuffleDependency) && seen.add(dependency.rdd())) {
          open.push(dependency.rdd());
        }
      }
    }
    return true;
  }

  /** The input itself if it fits; otherwise shuffled, in (partition, position) order. */
  public static <T> RDD<T> place(RDD<T> input, int ranks, Spread spread) {
    if (fits(input, ranks)) {
      return input;
    }
    JavaRDD<Tuple2<Long, T>> keyed =
        input
            .toJavaRDD()
            .mapPartitionsWithIndex(
                (partition, items) -> {
                  long[] key = {(long) partition << POSITION_BITS};
                  return Iterators.map(items, item -> new Tuple2<>(key[0]++, item));
                },
                false);
    return new JavaPairRDD<>(keyed.rdd(), Scala.anyTag(), input.elementClassTag())
        .repartitionAndSortWithinPartitions(
            new ByPosition(input.getNumPartitions(), ranks, spread), Comparator.naturalOrder())
        .values()
        .rdd();
  }

  /** For keys that are ranks. */
  public static Partitioner byRank(int ranks) {
    return new HashPartitioner(ranks);
  }

  private static final class ByPosition extends Partitioner {
    private static final long serialVersionUID = 1;
    private final int partitions;
    private final int ranks;
    private final Spread spread;

    ByPosition(int partitions, int ranks, Spread spread) {
      this.partitions = partitions;
      this.ranks = ranks;
      this.spread = spread;
    }

    @Override
    public int numPartitions() {
      return ranks;
    }

    @Override
    public int getPartition(Object key) {
      long partition = (Long) key >>> POSITION_BITS;
      long position = (Long) key & ((1L << POSITION_BITS) - 1);
      return (int)
          (spread == Spread.EVENLY && partitions != ranks
              ? (partition + position) % ranks
              : partition * ranks / partitions);
    }
  }
}
