package io.sparkcollectives.mc2.internal.matmul;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Framing;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.internal.tiles.IntRange;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * The wire format of weights and biases. A page is a byte array of framed runs of rows, and pages
 * may be concatenated.
 */
final class WeightPages {
  /** The row number that marks a bias. */
  static final int BIAS = -1;

  /** A run's header: its group, first row, number of rows, and element type. */
  private static final int HEADER_BYTES = 4 * Integer.BYTES;

  /** With its last run, a page fits into one of the 4 MiB blocks that Spark broadcasts. */
  static final int PAGE_BYTES = 15 << 18;

  static final int RUN_BYTES = 1 << 17;

  /** Consecutive rows of one group's matrix. */
  record Run(int group, int firstRow, int rows, Span values) {
    int width() {
      return values.count() / rows;
    }

    /** Returns the run's rows within the band, or null if there are none. A bias is kept whole. */
    @Nullable Run within(IntRange band) {
      IntRange part = band.within(new IntRange(firstRow, firstRow + rows));
      if (firstRow == BIAS || part.count() == 0) {
        return firstRow == BIAS ? this : null;
      }
      return new Run(
          group,
          part.from(),
          part.count(),
          values.slice((part.from() - firstRow) * width(), part.count() * width()));
    }
  }

  /** A run's position in the weights, without its values. */
  record Place(int group, int firstRow, int rows) implements Serializable {
    boolean isNeededBy(int rank, Sharding sharding) {
      IntRange part = sharding.inputs(rank, group).within(new IntRange(firstRow, firstRow + rows));
      boolean isHolder = sharding.holders(group).anyMatch(holder -> holder == rank);
      return isHolder && (firstRow == BIAS || part.count() > 0);
    }
  }

  private WeightPages() {}

  static IllegalArgumentException changed(String group) {
    return Checks.badArgument(
        "The weights or biases have changed during the query, in group %s; expected the same rows on every read.",
        group);
  }

  /** The bytes that a run takes in a page, given the bytes of its values. */
  static long runBytes(long valueBytes) {
    return Framing.size(HEADER_BYTES + valueBytes);
  }

  /** Packs runs into pages, and merges adjacent runs. A page ends with the run that fills it. */
  static Iterator<byte[]> write(Iterator<Run> runs) {
    return Generator.iterator(
        () -> {
          List<List<Run>> joined = new ArrayList<>();
          long bytes = 0;
          for (Run last = null; bytes < PAGE_BYTES && runs.hasNext(); ) {
            Run next = runs.next();
            if (last == null
                || last.group() != next.group()
                || last.firstRow() == BIAS
                || last.firstRow() + last.rows() != next.firstRow()) {
              joined.add(new ArrayList<>());
              bytes += runBytes(0);
            }
            joined.get(joined.size() - 1).add(next);
            bytes += next.values().bytes();
            last = next;
          }
          return joined.isEmpty() ? null : page(joined);
        });
  }

  private static byte[] page(List<List<Run>> joined) {
    ToLongFunction<List<Run>> valueBytes =
        runs -> runs.stream().mapToLong(run -> run.values().bytes()).sum();
    long bytes = joined.stream().mapToLong(valueBytes).map(WeightPages::runBytes).sum();
    ByteBuffer page = ByteBuffer.allocate(Math.toIntExact(bytes));
    for (List<Run> runs : joined) {
      Run first = runs.get(0);
      ElementType type = first.values().type();
      int rows = runs.stream().mapToInt(Run::rows).sum();
      ByteBuffer frame = Framing.add(page, HEADER_BYTES + (int) valueBytes.applyAsLong(runs));
      frame.putInt(first.group()).putInt(first.firstRow()).putInt(rows).putInt(type.ordinal());
      Span values = Span.view(type, frame);
      int at = 0;
      for (Run run : runs) {
        run.values().copyTo(0, values, at, run.values().count());
        at += run.values().count();
      }
    }
    return page.array();
  }

  static Iterator<Run> read(byte[] page) {
    ByteBuffer rest = ByteBuffer.wrap(page);
    return Generator.iterator(
        () -> {
          ByteBuffer frame = Framing.next(rest);
          if (frame == null) {
            return null;
          }
          int group = frame.getInt();
          int firstRow = frame.getInt();
          int rows = frame.getInt();
          ElementType type = ElementType.values()[frame.getInt()];
          return new Run(group, firstRow, rows, Span.view(type, frame));
        });
  }

  static List<Place> places(byte[] page) {
    List<Place> places = new ArrayList<>();
    read(page)
        .forEachRemaining(run -> places.add(new Place(run.group(), run.firstRow(), run.rows())));
    return places;
  }

  /** Cuts a page into one or more pages for each rank that holds some of its rows. */
  static Iterator<Tuple2<Integer, byte[]>> address(byte[] page, Sharding sharding) {
    Map<Integer, List<Run>> byRank = new TreeMap<>();
    for (Iterator<Run> runs = read(page); runs.hasNext(); ) {
      Run run = runs.next();
      for (int rank : sharding.holders(run.group()).toArray()) {
        Run part = run.within(sharding.inputs(rank, run.group()));
        if (part != null) {
          byRank.computeIfAbsent(rank, unused -> new ArrayList<>()).add(part);
        }
      }
    }
    List<Iterator<Tuple2<Integer, byte[]>>> pages = new ArrayList<>();
    byRank.forEach(
        (rank, runs) -> pages.add(transform(write(runs.iterator()), p -> new Tuple2<>(rank, p))));
    return concat(pages.iterator());
  }
}
