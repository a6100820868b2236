package io.sparkcollectives.internal.schedule;

import static io.sparkcollectives.Algorithm.BRUCK;
import static io.sparkcollectives.Algorithm.CIRCULANT;
import static io.sparkcollectives.Algorithm.PAIRWISE;
import static io.sparkcollectives.Algorithm.RECURSIVE_DOUBLING;
import static io.sparkcollectives.Algorithm.RECURSIVE_HALVING;
import static io.sparkcollectives.Algorithm.RING;
import static io.sparkcollectives.Algorithm.SCATTER_ALL_GATHER;
import static io.sparkcollectives.Algorithm.TREE;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.internal.util.Checks;
import java.util.List;
import java.util.stream.Collectors;

/** Every algorithm of every collective, and when AUTO takes it. */
public final class AlgorithmTable {
  /** Stands for the size of a call whose ranks do not all know it. */
  public static final long UNKNOWN_BYTES = Long.MAX_VALUE;

  private static final long KIB = 1024;
  private static final boolean KEEPS_ORDER = true;
  private static final boolean REORDERS = false;
  private static final Condition ALWAYS = (p, bytes, shared) -> true;

  /** AUTO takes the first row of a collective that suits the reducer and whose condition holds. */
  private static final List<Entry> TABLE =
      List.of(
          new Entry(
              Collective.ALL_REDUCE,
              Algorithm.ALL_GATHER,
              KEEPS_ORDER,
              (p, bytes, shared) -> p > 4 && !isPowerOfTwo(p) && bytes * p <= 16 * KIB,
              (r, p, root) -> Bruck.allReduce(r, p)),
          new Entry(
              Collective.ALL_REDUCE,
              RECURSIVE_DOUBLING,
              KEEPS_ORDER,
              (p, bytes, shared) ->
                  bytes <= KIB * (shared ? (p == 2 ? 8 : 32) : (p == 2 ? 128 : 64)),
              (r, p, root) -> RecursiveDoubling.allReduce(r, p)),
          new Entry(
              Collective.ALL_REDUCE,
              RING,
              REORDERS,
              (p, bytes, shared) -> !isPowerOfTwo(p) && bytes / p >= 32 * KIB,
              (r, p, root) -> Ring.allReduce(r, p)),
          new Entry(
              Collective.ALL_REDUCE,
              RECURSIVE_HALVING,
              KEEPS_ORDER,
              ALWAYS,
              (r, p, root) -> RecursiveHalving.allReduce(r, p)),
          new Entry(
              Collective.REDUCE_SCATTER,
              RING,
              REORDERS,
              (p, bytes, shared) -> bytes / p >= 256 * KIB,
              (r, p, root) -> Ring.reduceScatter(r, p)),
          new Entry(
              Collective.REDUCE_SCATTER,
              CIRCULANT,
              REORDERS,
              ALWAYS,
              (r, p, root) -> Circulant.reduceScatter(r, p)),
          new Entry(
              Collective.REDUCE_SCATTER,
              RECURSIVE_HALVING,
              KEEPS_ORDER,
              ALWAYS,
              (r, p, root) -> RecursiveHalving.reduceScatter(r, p)),
          new Entry(
              Collective.ALL_GATHER,
              RING,
              KEEPS_ORDER,
              (p, bytes, shared) -> bytes / p >= 256 * KIB,
              (r, p, root) -> Ring.allGather(r, p)),
          new Entry(
              Collective.ALL_GATHER,
              RECURSIVE_DOUBLING,
              KEEPS_ORDER,
              (p, bytes, shared) -> isPowerOfTwo(p),
              (r, p, root) -> RecursiveDoubling.allGather(r, p)),
          new Entry(
              Collective.ALL_GATHER,
              BRUCK,
              KEEPS_ORDER,
              ALWAYS,
              (r, p, root) -> Bruck.allGather(r, p)),
          new Entry(
              Collective.ALL_TO_ALL,
              BRUCK,
              KEEPS_ORDER,
              (p, bytes, shared) -> p > 4 && bytes / p <= KIB,
              (r, p, root) -> Bruck.allToAll(r, p)),
          new Entry(
              Collective.ALL_TO_ALL,
              PAIRWISE,
              KEEPS_ORDER,
              ALWAYS,
              (r, p, root) -> Pairwise.allToAll(r, p)),
          new Entry(
              Collective.BROADCAST,
              SCATTER_ALL_GATHER,
              KEEPS_ORDER,
              (p, bytes, shared) -> p > 4 && bytes / p >= 64 * KIB,
              Tree::scatterThenAllGather),
          new Entry(
              Collective.BROADCAST,
              TREE,
              KEEPS_ORDER,
              ALWAYS,
              (r, p, root) -> Tree.reduce(r, p, root).reversed()),
          new Entry(
              Collective.REDUCE,
              RECURSIVE_HALVING,
              KEEPS_ORDER,
              (p, bytes, shared) -> p > 4 && bytes / p >= 64 * KIB,
              (r, p, root) -> RecursiveHalving.reduceScatter(r, p).then(Tree.gather(r, p, root))),
          new Entry(Collective.REDUCE, TREE, KEEPS_ORDER, ALWAYS, Tree::reduce),
          new Entry(
              Collective.GATHER,
              TREE,
              KEEPS_ORDER,
              (p, bytes, shared) -> bytes / p <= 16 * KIB,
              Tree::gather),
          new Entry(Collective.GATHER, PAIRWISE, KEEPS_ORDER, ALWAYS, Pairwise::gather),
          new Entry(
              Collective.SCATTER,
              TREE,
              KEEPS_ORDER,
              (p, bytes, shared) -> bytes / p <= 16 * KIB,
              (r, p, root) -> Tree.gather(r, p, root).reversed()),
          new Entry(
              Collective.SCATTER,
              PAIRWISE,
              KEEPS_ORDER,
              ALWAYS,
              (r, p, root) -> Pairwise.gather(r, p, root).reversed()),
          new Entry(
              Collective.SCAN,
              RECURSIVE_DOUBLING,
              KEEPS_ORDER,
              ALWAYS,
              (r, p, root) -> RecursiveDoubling.scan(r, p)),
          new Entry(
              Collective.BARRIER,
              BRUCK,
              KEEPS_ORDER,
              ALWAYS,
              (r, p, root) -> Bruck.allGather(r, p)));

  /**
   * {@code bytes} is the size of the whole vector, before it is split or after it is joined. {@code
   * shared} says that all ranks share memory, and must decide only between algorithms that give the
   * same bits.
   */
  public interface Condition {
    boolean holds(int size, long bytes, boolean shared);
  }

  public interface Builder {
    Schedule build(int rank, int size, int root);
  }

  public record Entry(
      Collective collective,
      Algorithm algorithm,
      boolean keepsOrder,
      Condition condition,
      Builder builder) {}

  private AlgorithmTable() {}

  public static List<Entry> entries() {
    return TABLE;
  }

  /** The forced algorithm or AUTO's choice; refuses one that cannot serve the call. */
  public static Entry select(
      String call,
      Collective collective,
      Algorithm forced,
      int size,
      long bytes,
      boolean shared,
      boolean commutative) {
    for (Entry entry : TABLE) {
      if (serves(entry, collective, commutative)
          && (forced == Algorithm.AUTO
              ? entry.condition().holds(size, bytes, shared)
              : forced == entry.algorithm())) {
        return entry;
      }
    }
    boolean exists =
        TABLE.stream().anyMatch(e -> e.collective() == collective && e.algorithm() == forced);
    throw Checks.badArgument(
        "%s cannot use %s, which %s. These serve: AUTO, %s.",
        call,
        forced,
        exists ? "would reorder a reducer that is not commutative" : "is not one of its algorithms",
        TABLE.stream()
            .filter(entry -> serves(entry, collective, commutative))
            .map(entry -> entry.algorithm().name())
            .collect(Collectors.joining(", ")));
  }

  private static boolean serves(Entry entry, Collective collective, boolean commutative) {
    return entry.collective() == collective && (commutative || entry.keepsOrder());
  }

  private static boolean isPowerOfTwo(int size) {
    return Integer.bitCount(size) == 1;
  }
}
