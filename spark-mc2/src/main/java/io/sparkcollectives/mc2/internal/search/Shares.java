package io.sparkcollectives.mc2.internal.search;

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

/** The items of a gang: the pages that this rank holds, and who holds the others. */
public final class Shares {
  /**
   * What ranks tell each other of a page: its bytes, its count, its first id and its longest row's
   * bytes.
   */
  private static final int FACTS = 4;

  private final Communicator comm;
  private final NavigableMap<Long, Integer> owners = new TreeMap<>();
  private final NavigableMap<Long, Supplier<Page>> own = new TreeMap<>();
  private final long[] counts;
  private long longestRow;

  /**
   * A collective call. A page stays with the rank that has read it, unless that has more items than
   * another already: the slowest rank sets the pace of every round.
   *
   * @param store keeps a page, in memory or on disk
   */
  public Shares(
      Communicator comm, Iterator<byte[]> pages, Function<byte[], Supplier<byte[]>> store) {
    this.comm = comm;
    this.counts = new long[comm.size()];
    while (true) {
      byte[] mine = pages.hasNext() ? pages.next() : new byte[0];
      long[] facts = comm.allGather(Tensor.of(factsOf(mine))).toLongArray();
      if (LongStream.of(facts).allMatch(fact -> fact == 0)) {
        return;
      }
      for (byte[] page : deal(mine, facts)) {
        Supplier<byte[]> stored = store.apply(page);
        own.put(new Page(page).first(), () -> new Page(stored.get()));
      }
    }
  }

  private static long[] factsOf(byte[] bytes) {
    if (bytes.length == 0) {
      return new long[FACTS];
    }
    Page page = new Page(bytes);
    return new long[] {bytes.length, page.count(), page.first(), page.longestRow()};
  }

  /** Gives the pages of this turn that come to this rank. */
  private List<byte[]> deal(byte[] mine, long[] facts) {
    List<byte[]> taken = new ArrayList<>();
    List<Transfer> transfers = new ArrayList<>();
    long least = LongStream.of(counts).min().orElseThrow();
    for (int reader = 0; reader < counts.length; reader++) {
      long count = facts[FACTS * reader + 1];
      if (count == 0) {
        continue;
      }
      int owner = counts[reader] < least + count ? reader : emptiest();
      counts[owner] += count;
      owners.put(facts[FACTS * reader + 2], owner);
      longestRow = Math.max(longestRow, facts[FACTS * reader + 3]);
      if (owner == comm.rank()) {
        byte[] page = reader == owner ? mine : new byte[(int) facts[FACTS * reader]];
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

  List<Supplier<Page>> pages() {
    return List.copyOf(own.values());
  }

  long ownCount() {
    return counts[comm.rank()];
  }

  long count() {
    return LongStream.of(counts).sum();
  }

  /** In bytes, of all ranks' items. */
  long longestRow() {
    return longestRow;
  }

  int ownerOf(long id) {
    return owners.floorEntry(id).getValue();
  }

  /** Reads the page of an item that this rank holds. */
  Page pageOf(long id) {
    return own.floorEntry(id).getValue().get();
  }
}
