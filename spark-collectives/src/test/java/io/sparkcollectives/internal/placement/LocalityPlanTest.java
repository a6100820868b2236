package io.sparkcollectives.internal.placement;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LocalityPlanTest {
  /** A letter is a partition's holder. */
  @ParameterizedTest
  @CsvSource({
    "abbaabbaab, 2, 1, 0",
    "aababaabab, 2, 1, 1",
    "abbabaab, 4, 2, 0",
    "aaaaa, 3, 4, 0",
    "aaaaaa, 2, 1, 3",
    "abcdef, 2, 1, 4",
    "abccabb, 3, 1, 0",
    "abcabca, 1, 1, 4"
  })
  void everyPartitionIsReadOnceAndFewMove(String holders, int ranks, int slotsEach, int moved) {
    LocalityPlan locality = new LocalityPlan(List.of(holders.split("")), ranks, slotsEach);
    int[][] runs = locality.partitionsByRank();
    int[] anchors = locality.anchors();
    assertThat(Stream.of(runs).flatMapToInt(IntStream::of).sorted().toArray())
        .isEqualTo(IntStream.range(0, holders.length()).toArray());
    int away = 0;
    for (int rank = 0; rank < ranks; rank++) {
      for (int wave = 0; wave < runs[rank].length; wave++) {
        int partition = runs[rank][wave];
        assertThat(locality.readers()[wave][partition - wave * ranks]).isEqualTo(rank);
        if (anchors[rank] < 0 || holders.charAt(anchors[rank]) != holders.charAt(partition)) {
          away++;
        }
      }
    }
    assertThat(away).isEqualTo(moved);
    assertThat(List.of(locality.readers()))
        .allSatisfy(
            wave ->
                assertThat(wave).containsExactlyInAnyOrder(IntStream.range(0, ranks).toArray()));
  }

  @Test
  void noRankWaitsForWhatIsNotYetCached() {
    assertThat(new LocalityPlan(List.of("", "", ""), 2, 1).anchors()).containsExactly(-1, -1);
  }
}
