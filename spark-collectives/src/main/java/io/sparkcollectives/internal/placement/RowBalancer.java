package io.sparkcollectives.internal.placement;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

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
 * <p>The ranks read in rounds. Each round raises a common target, and every rank takes rows until
 * it has that many bytes. A rank whose input has ended is sent its rows by one that has more. So no
 * row is copied while all ranks have their own, and the same input always gives the same shares.
 */
public final class RowBalancer {
  private static final long MIN_ROUND_BYTES = 256 << 10;

  /** A round raises the target by 1/16, which bounds the skew that the last round leaves. */
  private static final int GROWTH_DIVISOR = 16;

  private final Communicator comm;
  private final Iterator<InternalRow> input;
  private final StructType schema;
  private final Function<InternalRow, UnsafeRow> toUnsafe;
  private long targetBytes;

  /** The bytes of the rows that this rank has been given so far. */
  private long shareBytes;

  private RowBalancer(Communicator comm, Iterator<InternalRow> input, StructType schema) {
    this.comm = comm;
    this.input = input;
    this.schema = schema;
    this.toUnsafe = UnsafeRows.toUnsafe(schema);
  }

  /** Gives this rank's share. Reading it makes collective calls. */
  public static Iterator<InternalRow> balance(
      Communicator comm, Iterator<InternalRow> rows, StructType schema) {
    if (comm.size() == 1) {
      return rows;
    }
    RowBalancer balancer = new RowBalancer(comm, rows, schema);
    return transform(concat(Generator.iterator(balancer::nextRound)), balancer::counted);
  }

  private InternalRow counted(InternalRow row) {
    shareBytes += ((UnsafeRow) row).getSizeInBytes();
    return row;
  }

  /** Gives this rank's rows of the next round; null once no rank has input left. */
  private @Nullable Iterator<InternalRow> nextRound() {
    // For each rank, whether it has input left, and the bytes of its share.
    long[] all =
        comm.allGather(Tensor.of(new long[] {input.hasNext() ? 1 : 0, shareBytes})).toLongArray();
    int[] senders = IntStream.range(0, comm.size()).filter(rank -> all[2 * rank] == 1).toArray();
    int[] receivers = IntStream.range(0, comm.size()).filter(rank -> all[2 * rank] == 0).toArray();
    if (senders.length == 0) {
      return null;
    }
    targetBytes += Math.max(MIN_ROUND_BYTES, targetBytes / GROWTH_DIVISOR);
    int position = Arrays.binarySearch(senders, comm.rank());
    if (position < 0) {
      int sender = senders[Arrays.binarySearch(receivers, comm.rank()) % senders.length];
      return RowChunks.unpack(Generator.iterator(() -> receive(sender)), schema.size());
    }
    Generator<InternalRow> sendToOthers =
        () -> {
          for (int i = position; i < receivers.length; i += senders.length) {
            send(take(targetBytes - all[2 * receivers[i] + 1]), receivers[i]);
          }
          return null;
        };
    // The rank's own rows come first, so that a small remainder stays where it is.
    return concat(take(targetBytes - shareBytes), Generator.iterator(sendToOthers));
  }

  /** Takes input rows until they have that many bytes. */
  private Iterator<InternalRow> take(long bytes) {
    long[] taken = {0};
    return Generator.iterator(
        () -> {
          if (taken[0] >= bytes || !input.hasNext()) {
            return null;
          }
          InternalRow next = input.next();
          UnsafeRow row = next instanceof UnsafeRow unsafe ? unsafe : toUnsafe.apply(next);
          taken[0] += row.getSizeInBytes();
          return row;
        });
  }

  /** Sends each chunk's length and then the chunk. A length of 0 ends the round. */
  private void send(Iterator<InternalRow> rows, int receiver) {
    for (Iterator<byte[]> chunks = RowChunks.pack(rows, schema); chunks.hasNext(); ) {
      byte[] chunk = chunks.next();
      comm.send(Tensor.of(new int[] {chunk.length}), receiver);
      comm.send(Tensor.of(chunk), receiver);
    }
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
