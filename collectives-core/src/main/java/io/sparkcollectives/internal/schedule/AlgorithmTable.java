package io.sparkcollectives.internal.schedule;

import static io.sparkcollectives.Algorithm.BRUCK;
import static io.sparkcollectives.Algorithm.CIRCULANT;
import static io.sparkcollectives.Algorithm.PAIRWISE;
import static io.sparkcollectives.Algorithm.RECURSIVE_DOUBLING;
import static io.sparkcollectives.Algorithm.RECURSIVE_HALVING;
import static io.sparkcollectives.Algorithm.RING;
import static io.sparkcollectives.Algorithm.SCATTER_ALL_GATHER;
import static io.sparkcollectives.Algorithm.TREE;
import static io.sparkcollectives.internal.schedule.Collective.ALL_GATHER;
import static io.sparkcollectives.internal.schedule.Collective.ALL_REDUCE;
import static io.sparkcollectives.internal.schedule.Collective.ALL_TO_ALL;
import static io.sparkcollectives.internal.schedule.Collective.BARRIER;
import static io.sparkcollectives.internal.schedule.Collective.BROADCAST;
import static io.sparkcollectives.internal.schedule.Collective.GATHER;
import static io.sparkcollectives.internal.schedule.Collective.REDUCE;
import static io.sparkcollectives.internal.schedule.Collective.REDUCE_SCATTER;
import static io.sparkcollectives.internal.schedule.Collective.SCAN;
import static io.sparkcollectives.internal.schedule.Collective.SCATTER;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.internal.util.Checks;
import java.util.List;
import java.util.function.BiFunction;

/** Every algorithm of every collective, and when AUTO takes it. */
public final class AlgorithmTable {
  /** The size to select with when not all ranks know the real one. */
  public static final long UNKNOWN_BYTES = Long.MAX_VALUE;

  private static final long KIB = 1024;
  private static final Condition SMALL_BLOCKS = (p, bytes, shared) -> bytes / p <= 16 * KIB;
  private static final Condition LARGE_BLOCKS = (p, bytes, shared) -> bytes / p >= 256 * KIB;
  private static final Condition MANY_LARGE_BLOCKS =
      (p, bytes, shared) -> p > 4 && bytes / p >= 64 * KIB;

  /** AUTO takes the first row of a collective that suits the reducer and whose condition holds. */
  private static final List<AlgorithmRow> TABLE =
      List.of(
          row(ALL_REDUCE, Algorithm.ALL_GATHER, Bruck::allReduce)
              .when((p, bytes, shared) -> p > 4 && !isPowerOfTwo(p) && bytes * p <= 16 * KIB),
          row(ALL_REDUCE, RECURSIVE_DOUBLING, RecursiveDoubling::allReduce)
              .when((p, bytes, shared) -> bytes <= doublingLimit(p, shared)),
          row(ALL_REDUCE, CIRCULANT, Circulant::allReduce)
              .when((p, bytes, shared) -> !isPowerOfTwo(p) && bytes > doublingLimit(p, false)),
          row(ALL_REDUCE, RECURSIVE_HALVING, RecursiveHalving::allReduce),
          row(ALL_REDUCE, RING, Ring::allReduce),
          row(REDUCE_SCATTER, RING, Ring::reduceScatter).when(LARGE_BLOCKS),
          row(REDUCE_SCATTER, CIRCULANT, Circulant::reduceScatter),
          row(REDUCE_SCATTER, RECURSIVE_HALVING, RecursiveHalving::reduceScatter),
          row(ALL_GATHER, RING, Ring::allGather).when(LARGE_BLOCKS),
          row(ALL_GATHER, RECURSIVE_DOUBLING, RecursiveDoubling::allGather)
              .when((p, bytes, shared) -> isPowerOfTwo(p)),
          row(ALL_GATHER, BRUCK, Bruck::allGather),
          row(ALL_TO_ALL, BRUCK, Bruck::allToAll)
              .when((p, bytes, shared) -> p > 4 && bytes / p <= KIB),
          row(ALL_TO_ALL, PAIRWISE, Pairwise::allToAll),
          rooted(BROADCAST, SCATTER_ALL_GATHER, BinomialTree::scatterThenAllGather)
              .when(MANY_LARGE_BLOCKS),
          rooted(BROADCAST, TREE, (r, p, root) -> BinomialTree.reduce(r, p, root).reversed()),
          rooted(REDUCE, RECURSIVE_HALVING, RecursiveHalving::reduce).when(MANY_LARGE_BLOCKS),
          rooted(REDUCE, TREE, BinomialTree::reduce),
          rooted(GATHER, TREE, BinomialTree::gather).when(SMALL_BLOCKS),
          rooted(GATHER, PAIRWISE, Pairwise::gather),
          rooted(SCATTER, TREE, (r, p, root) -> BinomialTree.gather(r, p, root).reversed())
              .when(SMALL_BLOCKS),
          rooted(SCATTER, PAIRWISE, (r, p, root) -> Pairwise.gather(r, p, root).reversed()),
          row(SCAN, RECURSIVE_DOUBLING, RecursiveDoubling::scan),
          row(BARRIER, BRUCK, Bruck::allGather));

  /**
   * When AUTO takes a row. {@code bytes} is the size of the whole vector. {@code shared} says that
   * all ranks share memory, and must decide only between algorithms that give the same bits.
   */
  public interface Condition {
    boolean holds(int size, long bytes, boolean shared);
  }

  public interface ScheduleBuilder {
    Schedule build(int rank, int size, int root);
  }

  public record AlgorithmRow(
      Collective collective, Algorithm algorithm, Condition condition, ScheduleBuilder builder) {
    /** Whether values are combined in rank order, as a reducer that is not commutative needs. */
    public boolean keepsOrder() {
      return collective == ALL_GATHER || (algorithm != RING && algorithm != CIRCULANT);
    }

    private AlgorithmRow when(Condition other) {
      return new AlgorithmRow(collective, algorithm, other, builder);
    }
  }

  private AlgorithmTable() {}

  private static AlgorithmRow row(
      Collective collective, Algorithm algorithm, BiFunction<Integer, Integer, Schedule> builder) {
    return rooted(collective, algorithm, (rank, size, root) -> builder.apply(rank, size));
  }

  private static AlgorithmRow rooted(
      Collective collective, Algorithm algorithm, ScheduleBuilder builder) {
    return new AlgorithmRow(collective, algorithm, (p, bytes, shared) -> true, builder);
  }

  private static long doublingLimit(int size, boolean shared) {
    return KIB * (shared ? (size == 2 ? 8 : 32) : (size == 2 ? 128 : 64));
  }

  public static List<AlgorithmRow> entries() {
    return TABLE;
  }

  /** The row of the forced algorithm, or AUTO's choice. Refuses one that cannot serve the call. */
  public static AlgorithmRow select(
      String call,
      Collective collective,
      Algorithm forced,
      int size,
      long bytes,
      boolean shared,
      boolean commutative) {
    for (AlgorithmRow entry : TABLE) {
      if (serves(entry, collective, commutative)
          && (forced == Algorithm.AUTO
              ? entry.condition().holds(size, bytes, shared)
              : forced == entry.algorithm())) {
        return entry;
      }
    }
    boolean exists =
        TABLE.stream().anyMatch(e -> e.collective() == collective && e.algorithm() == forced);
    String why =
        exists ? "would reorder a reducer that is not commutative" : "is not one of its algorithms";
    List<String> names =
        TABLE.stream()
            .filter(entry -> serves(entry, collective, commutative))
            .map(entry -> entry.algorithm().name())
            .toList();
    throw Checks.badArgument(
        "%s cannot use %s, which %s. These serve: AUTO, %s.",
        call, forced, why, String.join(", ", names));
  }

  private static boolean serves(AlgorithmRow entry, Collective collective, boolean commutative) {
    return entry.collective() == collective && (commutative || entry.keepsOrder());
  }

  private static boolean isPowerOfTwo(int size) {
    return Integer.bitCount(size) == 1;
  }
}
