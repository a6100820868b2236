package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.ExpertAssignment;
import io.sparkcollectives.mc2.internal.tiles.RowCounts;
import io.sparkcollectives.spi.Rank;

/**
 * How many rows each rank has for each expert, for {@link AllToAllVGroupedMatMul} and {@link
 * GroupedMatMulAllToAllV}. The ranks hold the E experts in order, and the first {@code E % size}
 * hold one more than the others.
 */
public final class Routing {
  private final Communicator comm;
  final ExpertAssignment assignment;

  private Routing(Communicator comm, ExpertAssignment assignment) {
    this.comm = comm;
    this.assignment = assignment;
  }

  /** A collective call. This rank has {@code counts[e]} rows for expert e. */
  public static Routing of(Communicator comm, int[] counts) {
    for (int e = 0; e < Checks.present(counts, "counts").length; e++) {
      require(counts[e] >= 0, "counts[%d] is %d; expected 0 or more.", e, counts[e]);
    }
    Rank.checkAgreement(
        Checks.present(comm, "comm"), "Routing.of with " + counts.length + " experts");
    return new Routing(comm, new ExpertAssignment(comm, RowCounts.exchange(comm, counts), 1));
  }

  /** The number of this rank's first expert. */
  public int firstExpert() {
    return assignment.firstExpert();
  }

  /** For each of this rank's experts, the rows that all ranks together have for it. */
  public int[] expertRows() {
    return assignment.received().counts();
  }

  /** Checks an operator's call: its communicator, its number of experts, and the rows of x. */
  void check(Communicator group, int experts, int rows, int expectedRows, String call) {
    require(
        group.rank() == comm.rank() && group.size() == comm.size(),
        "routing was made on %s; expected %s, as the operator was.",
        comm,
        group);
    require(
        experts == assignment.received().blocks(),
        "weight has %d experts; expected %d, this rank's share of the routing's %d.",
        experts,
        assignment.received().blocks(),
        assignment.sent().blocks());
    require(
        rows == expectedRows,
        "x has %d rows; expected %d, as the routing says.",
        rows,
        expectedRows);
    Rank.checkAgreement(group, call + " with routing " + assignment.fingerprint());
  }
}
