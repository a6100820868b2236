package io.sparkcollectives;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.local.LocalGroup;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class LogTest {
  private final PrintStream console = System.out;
  private final ByteArrayOutputStream printed = new ByteArrayOutputStream();

  @BeforeEach
  void captureOutput() {
    System.setOut(new PrintStream(printed, true, UTF_8));
  }

  @AfterEach
  void restoreOutput() {
    System.setOut(console);
  }

  private List<String> linesOf(int rank) {
    String prefix = "[rank " + rank + "] ";
    return printed
        .toString(UTF_8)
        .lines()
        .filter(line -> line.startsWith(prefix))
        .map(line -> line.substring(prefix.length()))
        .toList();
  }

  @Test
  void everyLineIsPrintedInOrderBeforeTheGangReturns() {
    // More lines than a rank queues.
    List<String> lines = IntStream.range(0, 2500).mapToObj(i -> "line " + i).toList();
    LocalGroup.forEach(2, comm -> lines.forEach(comm::log));
    assertThat(linesOf(0)).isEqualTo(lines);
    assertThat(linesOf(1)).isEqualTo(lines);
  }

  @Test
  void splitsAndViewsPrintTheRankInTheWholeGang() {
    LocalGroup.forEach(
        2,
        comm -> {
          comm.split(comm.rank(), 0).log("split");
          comm.using(Algorithm.RING).log("forced");
          comm.using((plain, data, op, counts) -> data, (plain, mine, counts) -> mine).log("own");
        });
    assertThat(linesOf(1)).containsExactly("split", "forced", "own");
  }

  @Test
  void emptyLinesAreKeptAndEachLineOfATextIsPrefixed() {
    LocalGroup.forEach(1, comm -> List.of("a\nb", "").forEach(comm::log));
    assertThat(linesOf(0)).containsExactly("a", "b", "");
  }

  @RepeatedTest(5)
  void aFailureLosesNoRanksLines() {
    LocalGroup.RankAction failing =
        comm -> {
          comm.log("before");
          try {
            comm.barrier();
            if (comm.rank() == 0) {
              throw new IllegalStateException("rank 0 gives up");
            }
            comm.barrier();
          } finally {
            comm.log("after");
          }
        };
    assertThatThrownBy(() -> LocalGroup.forEach(2, failing)).hasMessageContaining("gives up");
    assertThat(linesOf(0)).containsExactly("before", "after");
    assertThat(linesOf(1)).containsExactly("before", "after");
  }
}
