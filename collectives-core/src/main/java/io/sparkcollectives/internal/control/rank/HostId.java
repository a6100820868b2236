package io.sparkcollectives.internal.control.rank;

import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.util.Fingerprint;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Names the host by its kernel and network namespace, which host names do not do reliably. */
public final class HostId {
  private static final Optional<String> KERNEL =
      read(() -> Files.readString(Path.of("/proc/sys/kernel/random/boot_id")));
  private static final Optional<String> NETWORK =
      KERNEL.flatMap(
          kernel -> read(() -> kernel + Files.readSymbolicLink(Path.of("/proc/self/ns/net"))));

  private interface Source {
    String read() throws IOException;
  }

  private HostId() {}

  /** Equal for ranks that reach each other without a network. */
  static long of(RankIdentity identity, Settings settings) {
    return fingerprint(NETWORK, identity, settings);
  }

  /** Equal for the ranks of one machine, whatever containers they are in. */
  public static long machine(RankIdentity identity, Settings settings) {
    return fingerprint(KERNEL, identity, settings);
  }

  private static long fingerprint(Optional<String> name, RankIdentity identity, Settings settings) {
    int pretended = settings.get(CoreSettings.HOSTS);
    return pretended > 0
        ? identity.rank() % pretended
        : Fingerprint.of(name.orElse(identity.host()));
  }

  private static Optional<String> read(Source source) {
    try {
      return Optional.of(source.read());
    } catch (IOException | UnsupportedOperationException notLinux) {
      return Optional.empty();
    }
  }
}
