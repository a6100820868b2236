package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.spi.BlockLayout;
import java.io.Serializable;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Which ranks hold which expert. A team is a range of consecutive ranks, each of which holds a band
 * (a slice) of every expert of the team.
 *
 * @param starts each team's first rank, followed by the number of ranks
 * @param teamOf each expert's team
 */
public record ExpertTeams(int[] starts, int[] teamOf) implements Serializable {
  /** Teams of tp ranks, over which consecutive experts are split evenly. */
  public static ExpertTeams even(int experts, int ranks, int tp) {
    BlockLayout owners = BlockLayout.even(experts, ranks / tp);
    return of(ranks, tp, IntStream.range(0, experts).map(owners::blockOf).toArray());
  }

  /** One rank that holds all experts, as an executor does with a replica. */
  public static ExpertTeams alone(int experts) {
    return of(1, 1, new int[experts]);
  }

  public static ExpertTeams of(int ranks, int tp, int[] teamOf) {
    return new ExpertTeams(
        IntStream.rangeClosed(0, ranks / tp).map(team -> team * tp).toArray(), teamOf);
  }

  public int count() {
    return starts.length - 1;
  }

  IntRange ranks(int team) {
    return new IntRange(starts[team], starts[team + 1]);
  }

  public IntRange holders(int expert) {
    return ranks(teamOf[expert]);
  }

  int teamOfRank(int rank) {
    int found = Arrays.binarySearch(starts, rank);
    return found >= 0 ? found : -found - 2;
  }

  /** The experts of the rank's team, in ascending order. */
  public int[] expertsOf(int rank) {
    int team = teamOfRank(rank);
    return IntStream.range(0, teamOf.length).filter(expert -> teamOf[expert] == team).toArray();
  }

  /** The rank's band of a dimension of {@code units}, which its team splits evenly. */
  public IntRange band(int rank, int units) {
    IntRange team = ranks(teamOfRank(rank));
    return IntRange.evenPart(units, team.count(), rank - team.from());
  }

  public boolean isFirstOfTeam(int rank) {
    return Arrays.binarySearch(starts, rank) >= 0;
  }
}
