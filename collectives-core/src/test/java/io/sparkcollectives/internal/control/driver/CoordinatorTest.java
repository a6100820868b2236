package io.sparkcollectives.internal.control.driver;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.rank.RankIdentity;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.threads.MemoryCheckpoints;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class CoordinatorTest {
  /** Runs a gang of one rank, which makes no call. */
  private static void runGang(Coordinator coordinator, long operation) {
    Settings settings = Settings.DEFAULTS.with("heartbeatTimeout", "5s").with("timeout", "10s");
    RankIdentity identity =
        new RankIdentity(
            coordinator.token(operation, settings.get(CoreSettings.PORTS)),
            new Attempt(operation, 0, 0),
            GangSpec.of(1, 1, settings, false),
            0,
            "127.0.0.1",
            "local",
            () -> false);
    try (RankContext rank =
        new RankContext(identity, settings, 1, Map.of(), new MemoryCheckpoints())) {
      rank.join();
      rank.finish();
    }
  }

  @Test
  void anErrorOnItsThreadFailsOneGangAndNoLaterOne() throws IOException {
    List<Long> succeeded = new CopyOnWriteArrayList<>();
    Supervisor supervisor =
        (attempt, peers, reports) -> {
          if (attempt.operation() == 1) {
            throw new NoClassDefFoundError("a class of the driver");
          }
          succeeded.add(attempt.operation());
          return Optional.empty();
        };
    try (Coordinator coordinator =
        new Coordinator("127.0.0.1", InetAddress.getLoopbackAddress(), false, supervisor)) {
      assertThatThrownBy(() -> runGang(coordinator, 1))
          .isInstanceOf(CollectiveException.class)
          .hasMessageContaining("NoClassDefFoundError: a class of the driver");
      runGang(coordinator, 2);
    }
    assertThat(succeeded).containsExactly(2L);
  }
}
