package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The items of a gang: the pages that this rank holds, and the owners of all other pages. */
public final class ShardedItems {
  /** A page's summary has four longs: its bytes, item count, first id, and longest row's bytes. */
  private static final int SUMMARY = 4;

  private final Communicator comm;
  private final NavigableMap<Long, Integer> owners = new TreeMap<>();
  private final NavigableMap<Long, Supplier<VectorPage>> own = new TreeMap<>();
  private final long[] counts;
  private long longestRow;

  /**
   * A collective call. A page stays with the rank that read it, unless that rank already has more
   * items than another: the slowest rank sets the pace of every round.
   *
   * @param store keeps a page, in memory or on disk
   */
  public ShardedItems(
      Communicator comm, Iterator<byte[]> pages, Function<byte[], Supplier<byte[]>> store) {
    this.comm = comm;
    this.counts = new long[comm.size()];
    while (true) {
      byte[] mine = pages.hasNext() ? pages.next() : new byte[0];
      long[] summaries = comm.allGather(Tensor.of(summaryOf(mine))).toLongArray();
      if (LongStream.of(summaries).allMatch(value -> value == 0)) {
        return;
      }
      for (byte[] page : assign(mine, summaries)) {
        Supplier<byte[]> stored = store.apply(page);
        own.put(new VectorPage(page).first(), () -> new VectorPage(stored.get()));
      }
    }
  }

  private static long[] summaryOf(byte[] bytes) {
    if (bytes.length == 0) {
      return new long[SUMMARY];
    }
    VectorPage page = new VectorPage(bytes);
    return new long[] {bytes.length, page.count(), page.first(), page.longestRow()};
  }

  /** Assigns one page from each rank to an owner, and returns the pages that this rank gets. */
  private List<byte[]> assign(byte[] mine, long[] summaries) {
    List<byte[]> taken = new ArrayList<>();
    List<Transfer> transfers = new ArrayList<>();
    long least = LongStream.of(counts).min().orElseThrow();
    for (int reader = 0; reader < counts.length; reader++) {
      long count = summaries[SUMMARY * reader + 1];
      if (count == 0) {
        continue;
      }
      int owner = counts[reader] < least + count ? reader : emptiest();
      counts[owner] += count;
      owners.put(summaries[SUMMARY * reader + 2], owner);
      longestRow = Math.max(longestRow, summaries[SUMMARY * reader + 3]);
      if (owner == comm.rank()) {
        byte[] page = reader == owner ? mine : new byte[(int) summaries[SUMMARY * reader]];
        taken.add(page);
        if (reader != owner) {
          transfers.add(Transfer.receive(Tensor.of(page), reader));
        }
      } else if (reader == comm.rank()) {
        transfers.add(Transfer.send(Tensor.of(mine), owner));
      }
    }
    if (!transfers.isEmpty()) {
      comm.batchSendRecv(transfers);
    }
    return taken;
  }

  private int emptiest() {
    return IntStream.range(0, counts.length)
        .reduce((a, b) -> counts[b] < counts[a] ? b : a)
        .orElseThrow();
  }

  List<Supplier<VectorPage>> pages() {
    return List.copyOf(own.values());
  }

  long ownCount() {
    return counts[comm.rank()];
  }

  long count() {
    return LongStream.of(counts).sum();
  }

  /** The size of the longest row on any rank, in bytes. */
  long longestRow() {
    return longestRow;
  }

  int ownerOf(long id) {
    return owners.floorEntry(id).getValue();
  }

  /** Reads the page of an item that this rank holds. */
  VectorPage pageOf(long id) {
    return own.floorEntry(id).getValue().get();
  }
}
