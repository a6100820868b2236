package io.sparkcollectives.internal.control.rank;

import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.util.Fingerprint;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Names the host by its kernel and network namespace, which host names do not do reliably. */
final class HostId {
  private static final Optional<String> KERNEL = read();

  private HostId() {}

  /** Equal for ranks that reach each other without a network. */
  static long of(RankIdentity identity, Settings settings) {
    int pretended = settings.get(CoreSettings.HOSTS);
    return pretended > 0
        ? identity.rank() % pretended
        : Fingerprint.of(KERNEL.orElse(identity.host()));
  }

  private static Optional<String> read() {
    try {
      return Optional.of(
          Files.readString(Path.of("/proc/sys/kernel/random/boot_id"))
              + Files.readSymbolicLink(Path.of("/proc/self/ns/net")));
    } catch (IOException | UnsupportedOperationException notLinux) {
      return Optional.empty();
    }
  }
}
