package io.sparkcollectives.internal.placement;

import static com.google.common.collect.Iterators.concat;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Generator;
import java.util.Arrays;
import java.util.Iterator;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Evens out the rows of a gang's ranks while they read them, with no job that counts them first.
 *
 * <p>The ranks read in rounds of equally many bytes. A rank whose input has ended is sent a round's
 * rows by one that has more. So rows pass through uncopied for as long as all ranks have their own,
 * and the same input gives the same shares on every run.
 */
public final class RowBalancer {
  private static final long FIRST_ROUND_BYTES = 256 << 10;

  /** A round takes this share of what has been read, which bounds the skew that is left. */
  private static final int ROUNDS_PER_SHARE = 16;

  private final Communicator comm;
  private final Iterator<InternalRow> rows;
  private final StructType schema;
  private final Function<InternalRow, UnsafeRow> toUnsafe;
  private long shareBytes;

  private RowBalancer(Communicator comm, Iterator<InternalRow> rows, StructType schema) {
    this.comm = comm;
    this.rows = rows;
    this.schema = schema;
    this.toUnsafe = UnsafeRows.toUnsafe(schema);
  }

  /** Gives this rank's share. Reading it makes collective calls. */
  public static Iterator<InternalRow> balance(
      Communicator comm, Iterator<InternalRow> rows, StructType schema) {
    return comm.size() == 1
        ? rows
        : concat(Generator.iterator(new RowBalancer(comm, rows, schema)::nextRound));
  }

  /** This rank's rows of the next round; null once no rank has any. */
  private @Nullable Iterator<InternalRow> nextRound() {
    int[] hasRows = comm.allGather(Tensor.of(new int[] {rows.hasNext() ? 1 : 0})).toIntArray();
    int[] busy = IntStream.range(0, comm.size()).filter(rank -> hasRows[rank] == 1).toArray();
    int[] idle = IntStream.range(0, comm.size()).filter(rank -> hasRows[rank] == 0).toArray();
    if (busy.length == 0) {
      return null;
    }
    long bytes = Math.max(FIRST_ROUND_BYTES, shareBytes / ROUNDS_PER_SHARE);
    shareBytes += bytes;
    if (hasRows[comm.rank()] == 0) {
      int sender = busy[Arrays.binarySearch(idle, comm.rank()) % busy.length];
      return RowChunks.unpack(Generator.iterator(() -> receive(sender)), schema.size());
    }
    // The rank's own rows come first, so that a small remainder stays where it is.
    return concat(
        take(bytes),
        Generator.iterator(
            () -> {
              for (int i = Arrays.binarySearch(busy, comm.rank());
                  i < idle.length;
                  i += busy.length) {
                send(take(bytes), idle[i]);
              }
              return null;
            }));
  }

  private Iterator<InternalRow> take(long bytes) {
    long[] taken = {0};
    return Generator.iterator(
        () -> {
          if (taken[0] >= bytes || !rows.hasNext()) {
            return null;
          }
          InternalRow next = rows.next();
          UnsafeRow row = next instanceof UnsafeRow unsafe ? unsafe : toUnsafe.apply(next);
          taken[0] += row.getSizeInBytes();
          return row;
        });
  }

  /** Each chunk follows its length, and a length of 0 ends the round. */
  private void send(Iterator<InternalRow> round, int receiver) {
    RowChunks.pack(round, schema)
        .forEachRemaining(
            chunk -> {
              comm.send(Tensor.of(new int[] {chunk.length}), receiver);
              comm.send(Tensor.of(chunk), receiver);
            });
    comm.send(Tensor.of(new int[] {0}), receiver);
  }

  private byte @Nullable [] receive(int sender) {
    int[] length = {0};
    comm.receive(Tensor.of(length), sender);
    if (length[0] == 0) {
      return null;
    }
    byte[] chunk = new byte[length[0]];
    comm.receive(Tensor.of(chunk), sender);
    return chunk;
  }
}
