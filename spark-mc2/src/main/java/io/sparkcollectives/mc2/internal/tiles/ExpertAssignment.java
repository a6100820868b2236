package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.spi.Agreement;
import io.sparkcollectives.spi.BlockLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Where rows go when each has its own expert. Each expert lives on tp neighbouring ranks, its
 * holders. A rank keeps two matrices: its <i>home</i> rows, sorted by expert, and its
 * <i>guests</i>, the rows of its own experts, sorted by expert and then by the rank that they came
 * from.
 */
public final class ExpertAssignment {
  /**
   * One turn of all ranks. Each holder takes a share of one expert's rows from every rank, so that
   * all links carry something.
   *
   * @param expert the local expert that this rank computes; -1 if it has finished
   * @param home for each rank, the home rows that it computes
   * @param guests for each rank, the guests that come from it
   */
  record Tile(int expert, List<Range> home, List<Range> guests) {
    int homeRows() {
      return home.stream().mapToInt(Range::count).sum();
    }

    int guestRows() {
      return guests.stream().mapToInt(Range::count).sum();
    }
  }

  private record Share(int expert, int part, int parts) {}

  final int tp;
  private final Counts counts;
  private final int rank;
  private final int size;
  private final BlockLayout owners;
  private final BlockLayout home;
  private final BlockLayout guests;

  public ExpertAssignment(Communicator comm, Counts counts, int tp) {
    this.counts = counts;
    this.tp = tp;
    this.rank = comm.rank();
    this.size = comm.size();
    this.owners = BlockLayout.even(counts.groups(), size / tp);
    this.home =
        BlockLayout.of(
            IntStream.range(0, counts.groups()).map(e -> counts.rows(rank, e).count()).toArray());
    this.guests =
        BlockLayout.of(
            IntStream.range(firstExpert(), owners.end(rank / tp)).map(counts::total).toArray());
  }

  /** One expert that every rank holds; {@code rows} says whose home each row is. */
  static ExpertAssignment toAll(Communicator comm, BlockLayout rows) {
    return new ExpertAssignment(comm, new Counts(List.of(rows)), comm.size());
  }

  public int firstExpert() {
    return owners.start(rank / tp);
  }

  /** The home rows, by expert. */
  public BlockLayout home() {
    return home;
  }

  /** The guests, by local expert. */
  public BlockLayout guests() {
    return guests;
  }

  /** The same on all ranks that have the same counts. */
  public String fingerprint() {
    return Agreement.abridged(
        IntStream.range(0, counts.groups() * size)
            .map(i -> counts.rows(i % size, i / size).to())
            .toArray());
  }

  /** {@code width} must be the same on all ranks. */
  List<Tile> tiles(Workspace space, int width) {
    long allRows = IntStream.range(0, counts.groups()).mapToLong(counts::total).sum();
    int step = space.tileRows(allRows / owners.blocks(), width, size == 1);
    List<List<Share>> work =
        IntStream.range(0, owners.blocks()).mapToObj(p -> sharesOf(p, step)).toList();
    return IntStream.range(0, work.stream().mapToInt(List::size).max().orElse(0))
        .mapToObj(turn -> tile(work, turn))
        .toList();
  }

  private List<Share> sharesOf(int p, int step) {
    List<Share> shares = new ArrayList<>();
    for (int expert = owners.start(p); expert < owners.end(p); expert++) {
      int parts = (int) ((counts.total(expert) + (long) step - 1) / step);
      for (int part = 0; part < parts; part++) {
        shares.add(new Share(expert, part, parts));
      }
    }
    return shares;
  }

  private Tile tile(List<List<Share>> work, int turn) {
    Share own = turn < work.get(rank / tp).size() ? work.get(rank / tp).get(turn) : null;
    List<Range> leaving = new ArrayList<>();
    List<Range> arriving = new ArrayList<>();
    for (int peer = 0; peer < size; peer++) {
      List<Share> theirs = work.get(peer / tp);
      leaving.add(
          turn < theirs.size()
              ? rows(theirs.get(turn), rank).shifted(home.start(theirs.get(turn).expert()))
              : Range.EMPTY);
      arriving.add(
          own == null
              ? Range.EMPTY
              : rows(own, peer)
                  .shifted(
                      guests.start(own.expert() - firstExpert())
                          + counts.rows(peer, own.expert()).from()));
    }
    return new Tile(own == null ? -1 : own.expert() - firstExpert(), leaving, arriving);
  }

  private Range rows(Share share, int source) {
    return Range.share(counts.rows(source, share.expert()).count(), share.parts(), share.part());
  }
}
