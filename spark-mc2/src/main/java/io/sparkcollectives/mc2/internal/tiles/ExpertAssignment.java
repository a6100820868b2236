package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.util.Fingerprint;
import io.sparkcollectives.spi.BlockLayout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Plans where rows go when each has its own expert. Each expert lives on a team of ranks, its
 * holders. A rank <i>sends</i> its own rows, sorted by expert. It <i>receives</i> the rows of its
 * own experts, sorted by expert and then by the rank that they came from.
 */
public final class ExpertAssignment {
  /**
   * One turn of all ranks. Each holder takes a part of one expert's rows from every rank, so that
   * all links carry something.
   *
   * @param expert the local expert that this rank computes; -1 if it has finished
   * @param experts for each rank, the global number of its expert; 0 if it has finished
   * @param sent for each rank, the rows that this rank sends it
   * @param received for each rank, the rows that this rank receives from it
   */
  public record ExchangeTile(
      int expert, int[] experts, List<IntRange> sent, List<IntRange> received) {
    public int receivedRows() {
      return received.stream().mapToInt(IntRange::count).sum();
    }
  }

  /** One of the equal parts into which an expert's rows are cut. */
  private record Part(int expert, int part, int parts) {}

  public final ExpertTeams teams;
  private final RowCounts counts;
  private final int rank;
  private final int size;
  private final int[] localExperts;
  private final BlockLayout sent;
  private final BlockLayout received;

  /** Spreads the experts evenly over teams of tp ranks. */
  public ExpertAssignment(Communicator comm, RowCounts counts, int tp) {
    this(comm, counts, ExpertTeams.even(counts.groups(), comm.size(), tp));
  }

  public ExpertAssignment(Communicator comm, RowCounts counts, ExpertTeams teams) {
    this.counts = counts;
    this.teams = teams;
    this.rank = comm.rank();
    this.size = comm.size();
    this.localExperts = teams.expertsOf(rank);
    this.sent =
        BlockLayout.of(
            IntStream.range(0, counts.groups()).map(e -> counts.rows(rank, e).count()).toArray());
    this.received = BlockLayout.of(IntStream.of(localExperts).map(counts::total).toArray());
  }

  /** Plans for one expert that every rank holds. {@code rows} has each rank's row count. */
  public static ExpertAssignment toAll(Communicator comm, BlockLayout rows) {
    return new ExpertAssignment(comm, new RowCounts(List.of(rows)), comm.size());
  }

  public int firstExpert() {
    return localExperts.length > 0 ? localExperts[0] : counts.groups();
  }

  /** The rows that this rank sends, by expert. */
  public BlockLayout sent() {
    return sent;
  }

  /** The rows that this rank receives, by local expert. */
  public BlockLayout received() {
    return received;
  }

  /** Identifies the counts, so that ranks can check that they have the same. */
  public String fingerprint() {
    return Long.toHexString(
        Fingerprint.of(
            IntStream.range(0, counts.groups() * size)
                .map(i -> counts.rows(i % size, i / size).to())
                .toArray()));
  }

  /** Cuts the work into tiles. {@code width} must be the same on all ranks. */
  public List<ExchangeTile> tiles(Workspace space, int width) {
    return tiles(tileRows(space, width));
  }

  int tileRows(Workspace space, int width) {
    long allRows = IntStream.range(0, counts.groups()).mapToLong(counts::total).sum();
    return space.tileRows(allRows / teams.count(), width, size == 1);
  }

  /** Cuts the work into tiles, in each of which a team takes up to {@code step} rows. */
  public List<ExchangeTile> tiles(int step) {
    List<List<Part>> work =
        Stream.<List<Part>>generate(ArrayList::new).limit(teams.count()).toList();
    for (int expert = 0; expert < counts.groups(); expert++) {
      int parts = (int) ((counts.total(expert) + (long) step - 1) / step);
      for (int part = 0; part < parts; part++) {
        work.get(teams.teamOf()[expert]).add(new Part(expert, part, parts));
      }
    }
    return IntStream.range(0, work.stream().mapToInt(List::size).max().orElse(0))
        .mapToObj(turn -> tile(peer -> partAt(work.get(teams.teamOfRank(peer)), turn)))
        .toList();
  }

  private static @Nullable Part partAt(List<Part> parts, int turn) {
    return turn < parts.size() ? parts.get(turn) : null;
  }

  private ExchangeTile tile(IntFunction<@Nullable Part> partOf) {
    Part mine = partOf.apply(rank);
    int local = mine == null ? -1 : Arrays.binarySearch(localExperts, mine.expert());
    int[] experts = new int[size];
    List<IntRange> leaving = new ArrayList<>();
    List<IntRange> arriving = new ArrayList<>();
    for (int peer = 0; peer < size; peer++) {
      Part theirs = partOf.apply(peer);
      experts[peer] = theirs == null ? 0 : theirs.expert();
      leaving.add(
          theirs == null
              ? IntRange.EMPTY
              : rows(theirs, rank).shifted(sent.start(theirs.expert())));
      arriving.add(
          mine == null
              ? IntRange.EMPTY
              : rows(mine, peer)
                  .shifted(received.start(local) + counts.rows(peer, mine.expert()).from()));
    }
    return new ExchangeTile(local, experts, leaving, arriving);
  }

  private IntRange rows(Part part, int source) {
    return IntRange.evenPart(counts.rows(source, part.expert()).count(), part.parts(), part.part());
  }
}
