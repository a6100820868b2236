package io.sparkcollectives.mc2.internal.frame;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.internal.tiles.Range;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** Weights and biases as they travel: byte arrays that hold runs of rows, and may be joined. */
final class WeightPages {
  /** Stands for the row number of a bias. */
  static final int BIAS = -1;

  /** The group, the first row, the rows, their width and their type. */
  static final int HEADER_BYTES = 5 * Integer.BYTES;

  /** With its last run, a page fits into one of the 4 MiB blocks that Spark broadcasts. */
  static final int PAGE_BYTES = 15 << 18;

  static final int RUN_BYTES = 1 << 17;

  /** Neighbouring rows of one group's matrix. */
  record Run(int group, int firstRow, int rows, Span values) {
    int width() {
      return values.count() / rows;
    }

    /** Null if it has none of those rows. A bias is never cut. */
    @Nullable Run within(Range band) {
      Range own = band.within(new Range(firstRow, firstRow + rows));
      if (firstRow == BIAS || own.count() == 0) {
        return firstRow == BIAS ? this : null;
      }
      return new Run(
          group,
          own.from(),
          own.count(),
          values.slice((own.from() - firstRow) * width(), own.count() * width()));
    }
  }

  /** Where a run belongs. */
  record Place(int group, int firstRow, int rows) implements Serializable {
    boolean concerns(Sharding sharding, int rank) {
      return sharding.holders(group).anyMatch(holder -> holder == rank)
          && (firstRow == BIAS
              || sharding.inputs(rank, group).within(new Range(firstRow, firstRow + rows)).count()
                  > 0);
    }
  }

  private WeightPages() {}

  /** A page ends with the run that fills it. */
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
              bytes += HEADER_BYTES;
            }
            joined.get(joined.size() - 1).add(next);
            bytes += next.values().bytes();
            last = next;
          }
          return joined.isEmpty() ? null : page(joined, Math.toIntExact(bytes));
        });
  }

  private static byte[] page(List<List<Run>> joined, int bytes) {
    ByteBuffer page = ByteBuffer.allocate(bytes);
    for (List<Run> runs : joined) {
      Run first = runs.get(0);
      ElementType type = first.values().type();
      int rows = runs.stream().mapToInt(Run::rows).sum();
      page.putInt(first.group())
          .putInt(first.firstRow())
          .putInt(rows)
          .putInt(first.width())
          .putInt(type.ordinal());
      Span room = Span.view(type, page);
      int at = 0;
      for (Run run : runs) {
        run.values().copyTo(0, room, at, run.values().count());
        at += run.values().count();
      }
      page.position(page.position() + at * type.bytes());
    }
    return page.array();
  }

  static Iterator<Run> read(byte[] page) {
    ByteBuffer rest = ByteBuffer.wrap(page);
    return Generator.iterator(
        () -> {
          if (!rest.hasRemaining()) {
            return null;
          }
          int group = rest.getInt();
          int firstRow = rest.getInt();
          int rows = rest.getInt();
          int count = rows * rest.getInt();
          ElementType type = ElementType.values()[rest.getInt()];
          Span values = Span.view(type, rest).slice(0, count);
          rest.position(rest.position() + count * type.bytes());
          return new Run(group, firstRow, rows, values);
        });
  }

  static List<Place> places(byte[] page) {
    List<Place> places = new ArrayList<>();
    read(page)
        .forEachRemaining(run -> places.add(new Place(run.group(), run.firstRow(), run.rows())));
    return places;
  }

  /** Cuts a page into pages for the ranks that hold its rows. */
  static Iterator<Tuple2<Integer, byte[]>> address(byte[] page, Sharding sharding) {
    Map<Integer, List<Run>> byRank = new TreeMap<>();
    read(page)
        .forEachRemaining(
            run ->
                sharding
                    .holders(run.group())
                    .forEach(
                        rank -> {
                          Run own = run.within(sharding.inputs(rank, run.group()));
                          if (own != null) {
                            byRank.computeIfAbsent(rank, unused -> new ArrayList<>()).add(own);
                          }
                        }));
    return concat(
        transform(
            byRank.entrySet().iterator(),
            each ->
                transform(
                    write(each.getValue().iterator()), own -> new Tuple2<>(each.getKey(), own))));
  }
}
