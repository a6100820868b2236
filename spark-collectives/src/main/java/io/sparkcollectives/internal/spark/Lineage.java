package io.sparkcollectives.internal.spark;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.TaskLocation;

/** Inspects an RDD's ancestors: its stage, its caching, and whether its order is fixed. */
public final class Lineage {
  private Lineage() {}

  /** The RDD and its narrow ancestors, which are all computed in the same tasks. */
  public static Set<RDD<?>> stageOf(RDD<?> rdd) {
    Set<RDD<?>> seen = new HashSet<>(Set.of(rdd));
    Deque<RDD<?>> open = new ArrayDeque<>(seen);
    while (!open.isEmpty()) {
      for (Dependency<?> dependency : dependencies(open.pop())) {
        if (!(dependency instanceof ShuffleDependency) && seen.add(dependency.rdd())) {
          open.push(dependency.rdd());
        }
      }
    }
    return seen;
  }

  public static boolean isBarrier(RDD<?> rdd) {
    return rdd.isBarrier();
  }

  /** Whether the RDD or one of its narrow ancestors is cached. */
  public static boolean isCached(RDD<?> rdd) {
    return stageOf(rdd).stream().anyMatch(each -> each.getStorageLevel().isValid());
  }

  /** For each partition, the executor that has cached it, else its host, else "". */
  public static List<String> locations(RDD<?> rdd) {
    return IntStream.range(0, rdd.getNumPartitions())
        .mapToObj(i -> Reflective.PREFERRED_LOCATIONS.list(rdd.context(), Object.class, rdd, i))
        .map(places -> places.isEmpty() ? "" : places.get(0).toString())
        .toList();
  }

  /** The hosts on which Spark would like to read a partition. */
  static List<String> hosts(RDD<?> rdd, int partition) {
    return Reflective.PREFERRED_LOCATIONS
        .list(rdd.context(), TaskLocation.class, rdd, partition)
        .stream()
        .map(TaskLocation::host)
        .distinct()
        .toList();
  }

  /** Whether a partition that is computed again has its items in the same order. */
  public static boolean hasFixedOrder(RDD<?> rdd) {
    return !level(rdd).equals("INDETERMINATE")
        && stageOf(rdd).stream().allMatch(Lineage::addsNoDisorder);
  }

  private static boolean addsNoDisorder(RDD<?> rdd) {
    if (rdd instanceof RankShuffledRDD<?> ours) {
      return ours.hasFixedOrder();
    }
    List<Dependency<?>> parents = dependencies(rdd);
    boolean declaresDisorder =
        !isDeterminate(rdd)
            && (parents.stream().anyMatch(parent -> parent instanceof ShuffleDependency)
                || parents.stream().allMatch(parent -> isDeterminate(parent.rdd())));
    // A database promises no order, though Spark assumes one of every source.
    return !declaresDisorder && !rdd.getClass().getSimpleName().equalsIgnoreCase("JdbcRDD");
  }

  private static boolean isDeterminate(RDD<?> rdd) {
    return level(rdd).equals("DETERMINATE");
  }

  private static String level(RDD<?> rdd) {
    return rdd.outputDeterministicLevel().toString();
  }

  static List<Dependency<?>> dependencies(RDD<?> rdd) {
    List<Dependency<?>> all = new ArrayList<>();
    Reflective.DEPENDENCIES.list(rdd, Dependency.class).forEach(all::add);
    return all;
  }
}
