package io.sparkcollectives.mc2.internal.nearest;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Framing;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Fetches the winners' rows from the ranks that hold them, a bounded number of bytes at a time. */
record RowFetch(Communicator comm, ShardedItems items) {
  /** The memory for a fetched row's objects, and for its frame in transit. */
  private static final int OVERHEAD_BYTES = 96;

  /** A collective call, and so is reading the result, which every rank must do to its end. */
  Iterator<ByteBuffer> rows(long[] ids, long bytesAtOnce) {
    boolean mayBeLong =
        comm.max((long) ids.length) * (items.longestRow() + OVERHEAD_BYTES) > bytesAtOnce;
    int[] starts = mayBeLong ? cut(ids, bytesAtOnce) : new int[] {0, ids.length};
    int last = starts.length - 1;
    int pieces = mayBeLong ? (int) comm.max((long) last) : 1;
    return concat(
        transform(
            IntStream.range(0, pieces).iterator(),
            piece -> {
              long[] some =
                  Arrays.copyOfRange(
                      ids, starts[Math.min(piece, last)], starts[Math.min(piece + 1, last)]);
              LongFunction<ByteBuffer> rows = ask(some, RowFetch::copy);
              return LongStream.of(some).mapToObj(rows).iterator();
            }));
  }

  /** Asks for the rows' lengths, and returns where each piece starts, followed by the end. */
  private int[] cut(long[] ids, long bytesAtOnce) {
    LongFunction<ByteBuffer> lengths =
        ask(ids, row -> ByteBuffer.allocate(Long.BYTES).putLong(row.remaining()).array());
    IntStream.Builder starts = IntStream.builder().add(0);
    long bytes = 0;
    for (int i = 0; i < ids.length; i++) {
      long more = OVERHEAD_BYTES + lengths.apply(ids[i]).getLong(0);
      if (bytes > 0 && bytes + more > bytesAtOnce) {
        starts.add(i);
        bytes = 0;
      }
      bytes += more;
    }
    return starts.add(ids.length).build().toArray();
  }

  private static byte[] copy(ByteBuffer row) {
    return ByteBuffer.allocate(row.remaining()).put(row).array();
  }

  /** A collective call. Returns, by id, what {@code reply} makes of each row on its owner. */
  private LongFunction<ByteBuffer> ask(long[] ids, Function<ByteBuffer, byte[]> reply) {
    long[] wanted = sortedDistinct(LongStream.of(ids));
    List<LongStream.Builder> byOwner =
        IntStream.range(0, comm.size()).mapToObj(rank -> LongStream.builder()).toList();
    LongStream.of(wanted).forEach(id -> byOwner.get(items.ownerOf(id)).add(id));
    List<Tensor> asked =
        comm.allToAllV(byOwner.stream().map(each -> Tensor.of(each.build().toArray())).toList());
    List<ByteBuffer> answers =
        comm.allToAllV(answer(asked.stream().map(Tensor::toLongArray).toList(), reply)).stream()
            .map(each -> ByteBuffer.wrap((byte[]) Span.of(each).compactArray()))
            .toList();
    ByteBuffer[] replies = new ByteBuffer[wanted.length];
    for (int i = 0; i < wanted.length; i++) {
      replies[i] = requireNonNull(Framing.next(answers.get(items.ownerOf(wanted[i]))));
    }
    return id -> replies[Arrays.binarySearch(wanted, id)];
  }

  /** Returns the framed replies for each rank. A page is read at most once. */
  private List<Tensor> answer(List<long[]> asked, Function<ByteBuffer, byte[]> reply) {
    long[] ids = sortedDistinct(asked.stream().flatMapToLong(LongStream::of));
    byte[][] replies = new byte[ids.length][];
    for (int i = 0; i < ids.length; ) {
      VectorPage page = items.pageOf(ids[i]);
      for (; i < ids.length && ids[i] < page.first() + page.count(); i++) {
        replies[i] = reply.apply(page.row(ids[i]));
      }
    }
    List<Tensor> answers = new ArrayList<>();
    for (long[] each : asked) {
      List<byte[]> own =
          LongStream.of(each).mapToObj(id -> replies[Arrays.binarySearch(ids, id)]).toList();
      long bytes = own.stream().mapToLong(one -> Framing.size(one.length)).sum();
      ByteBuffer answer = ByteBuffer.allocate(Math.toIntExact(bytes));
      own.forEach(one -> Framing.add(answer, one.length).put(one));
      answers.add(Tensor.of(answer.array()));
    }
    return answers;
  }

  /** Sorts ids and drops duplicates. A stream's {@code distinct} would box them. */
  private static long[] sortedDistinct(LongStream ids) {
    long[] all = ids.sorted().toArray();
    return IntStream.range(0, all.length)
        .filter(i -> i == 0 || all[i] != all[i - 1])
        .mapToLong(i -> all[i])
        .toArray();
  }
}
