package io.sparkcollectives.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs(OS.LINUX)
class AffinityTest {
  private static List<String> allowedCores() throws IOException {
    return Files.readAllLines(Path.of("/proc/thread-self/status")).stream()
        .filter(line -> line.startsWith("Cpus_allowed_list"))
        .toList();
  }

  /** Linux may move the thread back at any time, so not every move shows. */
  @Test
  void aThreadLeavesItsCoreAndIsNotLeftPinned() throws IOException {
    List<String> allowed = allowedCores();
    int moves = 0;
    for (int i = 0; i < 100; i++) {
      int before = Affinity.LINUX.core();
      Affinity.LINUX.leaveCore();
      moves += Affinity.LINUX.core() == before ? 0 : 1;
      assertThat(allowedCores()).hasSize(1).isEqualTo(allowed);
    }
    if (Runtime.getRuntime().availableProcessors() > 1) {
      assertThat(moves).isGreaterThan(50);
    }
  }
}
