package io.sparkcollectives.mc2.internal.components;

import static io.sparkcollectives.internal.util.Checks.require;

import com.google.common.collect.Iterators;
import com.google.common.io.ByteArrayDataOutput;
import com.google.common.io.ByteStreams;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.spi.Rank;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.PrimitiveIterator;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/**
 * A rank's part in labelling the components. Each id belongs to the rank that its hash names, which
 * gives it a number. The pairs stream by, and every rank joins the numbers of those that it reads.
 * So a rank holds its share of the ids, an int for each id of all ranks, and no pair.
 */
final class ComponentLabels {
  private static final int BYTES_PER_ROUND = 4 << 20;

  /**
   * What an id takes on its rank besides its bytes: objects, a map entry and a place in the sort.
   */
  private static final int BYTES_PER_OWN_ID = 144;

  /**
   * What every rank needs for each id: its parent, with room to grow, and another rank's or its
   * label.
   */
  private static final int BYTES_PER_ID = 10;

  private final Communicator comm;
  private final DataType type;
  private final List<String> columns;
  private final List<Function<InternalRow, UnsafeRow>> ends;
  private final Map<ByteBuffer, Integer> numbers = new HashMap<>();
  private final UnionFind sets = new UnionFind();
  private long ownBytes;

  /** The numbers of all ranks are below this. */
  private int count;

  ComponentLabels(Communicator comm, StructType pairs, List<String> columns) {
    this.comm = comm;
    this.type = pairs.fields()[0].dataType();
    this.columns = columns;
    this.ends =
        List.of(UnsafeRows.select(pairs, new int[] {0}), UnsafeRows.select(pairs, new int[] {1}));
  }

  /**
   * A collective call. Gives this rank's ids, each with a label that is equal within a component.
   */
  Iterator<InternalRow> of(Iterator<InternalRow> pairs) {
    while (comm.max(pairs.hasNext() ? 1L : 0L) == 1) {
      joinSome(pairs);
    }
    sets.mergeAll(comm, count);

    // The numbers follow the order of the input. Labels that come from the sorted ids are the same
    // in every attempt.
    List<Map.Entry<ByteBuffer, Integer>> sorted = new ArrayList<>(numbers.entrySet());
    sorted.sort(Map.Entry.comparingByKey());
    int[] labels = new int[count];
    Arrays.fill(labels, Integer.MAX_VALUE);
    for (int i = 0; i < sorted.size(); i++) {
      int root = sets.find(sorted.get(i).getValue());
      labels[root] = Math.min(labels[root], i * comm.size() + comm.rank());
    }
    comm.allReduce(Tensor.of(labels), ReduceOp.MIN);
    return Iterators.transform(
        sorted.iterator(),
        id ->
            new GenericInternalRow(
                new Object[] {
                  UnsafeRows.view(id.getKey(), 1).get(0, type), labels[sets.find(id.getValue())]
                }));
  }

  /** Reads some pairs, asks for the numbers of their ids, and joins them. */
  private void joinSome(Iterator<InternalRow> pairs) {
    List<ByteArrayDataOutput> asked =
        Stream.generate(ByteStreams::newDataOutput).limit(comm.size()).toList();
    IntStream.Builder owners = IntStream.builder();
    for (long bytes = 0; bytes < BYTES_PER_ROUND && pairs.hasNext(); ) {
      InternalRow pair = pairs.next();
      for (int end = 0; end < 2; end++) {
        require(
            !pair.isNullAt(end),
            "Column '%s' holds null; expected an id in every row.",
            columns.get(end));
        byte[] id = ends.get(end).apply(pair).getBytes();
        int owner = Math.floorMod(UnsafeRows.hash(id), comm.size());
        asked.get(owner).writeInt(id.length);
        asked.get(owner).write(id);
        owners.add(owner);
        bytes += id.length;
      }
    }
    List<Tensor> questions =
        comm.allToAllV(asked.stream().map(ids -> Tensor.of(ids.toByteArray())).toList());
    List<IntBuffer> answers =
        comm.allToAllV(questions.stream().map(this::numbersOf).toList()).stream()
            .map(Tensor::asIntBuffer)
            .toList();
    makeRoom(comm.max((long) numbers.size()) * comm.size());
    for (PrimitiveIterator.OfInt owner = owners.build().iterator(); owner.hasNext(); ) {
      sets.union(answers.get(owner.nextInt()).get(), answers.get(owner.nextInt()).get());
    }
  }

  private Tensor numbersOf(Tensor ids) {
    IntStream.Builder answer = IntStream.builder();
    for (ByteBuffer in = ByteBuffer.wrap(ids.toByteArray()); in.hasRemaining(); ) {
      byte[] id = new byte[in.getInt()];
      in.get(id);
      int next = numbers.size() * comm.size() + comm.rank();
      Integer known = numbers.putIfAbsent(ByteBuffer.wrap(id), next);
      ownBytes += known == null ? BYTES_PER_OWN_ID + id.length : 0;
      answer.add(known == null ? next : known);
    }
    return Tensor.of(answer.build().toArray());
  }

  private void makeRoom(long ids) {
    require(
        ids <= 2_000_000_000, "The pairs have over 2,000,000,000 different ids; expected no more.");

    Rank.of(comm)
        .reserveHeap(
            ownBytes + BYTES_PER_ID * ids,
            String.format(
                Locale.ROOT, "The pairs have over %,d different ids. Holding them", ids * 9 / 10),
            "use more ranks");

    count = (int) ids;
    sets.growTo(count);
  }
}
