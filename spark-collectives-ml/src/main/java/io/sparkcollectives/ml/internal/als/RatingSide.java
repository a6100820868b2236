package io.sparkcollectives.ml.internal.als;

import static io.sparkcollectives.internal.util.Checks.require;

import com.google.common.primitives.Ints;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.TaskStore;
import io.sparkcollectives.ml.internal.rows.MlSettings;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A rank's users or items, with their factors and their ratings. The ratings lie in blocks in
 * Spark's storage. All ranks have equally many blocks, and solve one at a time with only the
 * factors of the other side that it needs.
 */
final class RatingSide {
  /** A rating travels as three ints: its id on this side, its id on the other, and its bits. */
  private static final int FIELDS = 3;

  /** What a rating takes while its block is sorted. */
  private static final int BYTES_PER_RATING = 32;

  /**
   * The ratings of a run of the rank's ids, in CSR form.
   *
   * @param first the number of the first id
   * @param others each rating's place among the factors that are fetched for the block
   */
  record RatingBlock(int first, int[] starts, int[] others, float[] ratings) {}

  /** Solves a block, given the factors that its ratings refer to. */
  interface BlockSolver {
    void solve(RatingBlock block, double[] otherFactors);
  }

  /**
   * A block in storage.
   *
   * @param wanted the numbers of this rank's ids of the other side that the ranks want for their
   *     blocks
   * @param sent how many floats that makes for each rank
   * @param received how many floats come from each rank
   */
  private record StoredBlock(
      int first, TaskStore<Object> ratings, TaskStore<int[]> wanted, int[] sent, int[] received) {}

  final IdNumbers ids = new IdNumbers();

  /** The factors of the ids, one after the other. */
  float[] factors = {};

  private final Communicator comm;
  private final int side;
  private final int rank;
  private final Ownership owners;
  private final List<List<TaskStore<int[]>>> arrived;
  private final List<TaskStore<Object>> sorted = new ArrayList<>();
  private final List<StoredBlock> blocks = new ArrayList<>();
  private long mostFetched;
  private float[] outgoing = {};
  private float[] incoming = {};

  /** The same, converted once, as each is used many times. */
  private double[] widened = {};

  /** A collective call. {@code side} is 0 for users and 1 for items. */
  private RatingSide(Rows rows, int side, int rank) {
    this.comm = rows.comm();
    this.side = side;
    this.rank = rank;
    long budget = Rank.of(comm).settings().get(MlSettings.RATING_BYTES);
    this.owners =
        new Ownership(
            rows, side, Math.max(1, budget / (BYTES_PER_RATING + (long) Float.BYTES * rank)));
    this.arrived =
        Stream.<List<TaskStore<int[]>>>generate(ArrayList::new).limit(owners.mostBlocks).toList();
  }

  /**
   * A collective call, which places the ratings once by user and once by item. Gives both sides.
   */
  static List<RatingSide> place(Rows rows, int rank) {
    List<RatingSide> sides = List.of(new RatingSide(rows, 0, rank), new RatingSide(rows, 1, rank));
    long rounds = rows.comm().max((long) rows.blockCount());
    rows.lastPass(block -> sides.forEach(side -> side.send(block.values(), block.labels())));
    for (long round = rows.blockCount(); round < rounds; round++) {
      sides.forEach(side -> side.send(new double[0], new double[0]));
    }
    sides.forEach(RatingSide::sortBlocks);
    sides.get(0).link(sides.get(1));
    sides.get(1).link(sides.get(0));

    long own = (long) sides.get(0).ids.size() + sides.get(1).ids.size();
    long floats = own * rank + sides.get(0).mostFetched + sides.get(1).mostFetched;
    String what =
        String.format(
            Locale.ROOT,
            "A rank has %,d users and items. Holding their factors of rank %d, and those that they need,",
            own,
            rank);
    Rank.of(rows.comm()).reserveHeap(Float.BYTES * floats + 40 * own, what, "use more ranks");
    for (RatingSide side : sides) {
      side.factors = new float[length(side.ids.size(), rank)];
    }
    return sides;
  }

  static int length(long factors, int rank) {
    require(
        factors * rank < Integer.MAX_VALUE - 8,
        "A rank would hold %,d factors of rank %d at once; expected under 2^31 values. Use more ranks.",
        factors,
        rank);
    return (int) (factors * rank);
  }

  /** Sends some ratings to their owners, which store them by block. */
  private void send(double[] pairs, double[] ratings) {
    int[] own = new int[FIELDS * ratings.length];
    for (int i = 0; i < ratings.length; i++) {
      own[FIELDS * i] = (int) pairs[2 * i + side];
      own[FIELDS * i + 1] = (int) pairs[2 * i + 1 - side];
      own[FIELDS * i + 2] = Float.floatToRawIntBits((float) ratings[i]);
    }
    int[][] received =
        IntParts.exchange(comm, IntParts.grouped(own, FIELDS, comm.size(), owners::rank));
    int[][] byBlock =
        IntParts.grouped(Ints.concat(received), FIELDS, owners.mostBlocks, owners::block);
    for (int block = 0; block < byBlock.length; block++) {
      if (byBlock[block].length > 0) {
        arrived.get(block).add(new TaskStore<>(List.of(byBlock[block])));
      }
    }
  }

  /** Numbers the ids block by block, and brings each one's ratings together. */
  private void sortBlocks() {
    for (List<TaskStore<int[]>> parts : arrived) {
      List<int[]> entries = parts.stream().map(part -> part.read().get(0)).toList();
      parts.forEach(TaskStore::drop);
      int first = ids.size();
      int count = Math.toIntExact(entries.stream().mapToLong(part -> part.length / FIELDS).sum());
      int[] numbers = new int[count];
      int next = 0;
      for (int[] part : entries) {
        for (int at = 0; at < part.length; at += FIELDS) {
          numbers[next++] = ids.add(part[at]) - first;
        }
      }
      sorted.add(new TaskStore<>(sort(entries, numbers, ids.size() - first)));
    }
  }

  /** A counting sort. Gives the starts, the other side's ids and the ratings. */
  private static List<Object> sort(List<int[]> entries, int[] numbers, int rows) {
    int[] starts = new int[rows + 1];
    for (int number : numbers) {
      starts[number + 1]++;
    }
    for (int row = 0; row < rows; row++) {
      starts[row + 1] += starts[row];
    }
    int[] places = starts.clone();
    int[] others = new int[numbers.length];
    float[] ratings = new float[numbers.length];
    int next = 0;
    for (int[] part : entries) {
      for (int at = 0; at < part.length; at += FIELDS) {
        int place = places[numbers[next++]]++;
        others[place] = part[at + 1];
        ratings[place] = Float.intBitsToFloat(part[at + 2]);
      }
    }
    return List.of(starts, others, ratings);
  }

  /**
   * Tells the owners of the other side which factors each block needs, and points the ratings at
   * those.
   */
  private void link(RatingSide other) {
    int first = 0;
    for (TaskStore<Object> stored : sorted) {
      List<Object> arrays = stored.read();
      stored.drop();
      int[] others = (int[]) arrays.get(1);
      IdNumbers needed = new IdNumbers();
      for (int i = 0; i < others.length; i++) {
        others[i] = needed.add(others[i]);
      }
      int[][] asked =
          IntParts.grouped(
              IntStream.range(0, needed.size()).map(needed::id).toArray(),
              1,
              comm.size(),
              other.owners::rank);
      int[] fetched = Ints.concat(asked);
      int[] places = new int[fetched.length];
      for (int place = 0; place < fetched.length; place++) {
        places[needed.numberOf(fetched[place])] = place;
      }
      for (int i = 0; i < others.length; i++) {
        others[i] = places[others[i]];
      }

      int[][] wanted = IntParts.exchange(comm, asked);
      int[] numbers = IntStream.of(Ints.concat(wanted)).map(other.ids::numberOf).toArray();
      mostFetched =
          Math.max(mostFetched, 3L * length(fetched.length, rank) + length(numbers.length, rank));
      blocks.add(
          new StoredBlock(
              first,
              new TaskStore<>(arrays),
              new TaskStore<>(List.of(numbers)),
              floats(wanted),
              floats(asked)));
      first += ((int[]) arrays.get(0)).length - 1;
    }
  }

  private int[] floats(int[][] idsByRank) {
    return Stream.of(idsByRank).mapToInt(each -> each.length * rank).toArray();
  }

  /**
   * A collective call. Gives the solver each block, with the factors of the other side that it
   * needs.
   */
  void solve(RatingSide other, BlockSolver solver) {
    for (StoredBlock block : blocks) {
      int[] wanted = block.wanted().read().get(0);
      int sent = wanted.length * rank;
      int received = IntStream.of(block.received()).sum();
      outgoing = outgoing.length < sent ? new float[sent] : outgoing;
      if (incoming.length < received) {
        incoming = new float[received];
        widened = new double[received];
      }
      for (int i = 0; i < wanted.length; i++) {
        System.arraycopy(other.factors, wanted[i] * rank, outgoing, i * rank, rank);
      }
      comm.allToAllVInto(
          Tensor.of(outgoing).slice(0, sent),
          block.sent(),
          Tensor.of(incoming).slice(0, received),
          block.received());
      for (int i = 0; i < received; i++) {
        widened[i] = incoming[i];
      }
      List<Object> arrays = block.ratings().read();
      solver.solve(
          new RatingBlock(
              block.first(), (int[]) arrays.get(0), (int[]) arrays.get(1), (float[]) arrays.get(2)),
          widened);
    }
  }
}
