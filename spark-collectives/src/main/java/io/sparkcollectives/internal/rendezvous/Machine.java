package io.sparkcollectives.internal.rendezvous;

import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.util.Fingerprint;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Names the host by its kernel and network namespace, which host names do not do reliably. */
final class Machine {
  private static final Optional<String> KERNEL = read();

  private Machine() {}

  /** Equal for ranks that reach each other without a network. */
  static long of(Seat seat, Settings settings) {
    int pretended = settings.get(Settings.HOSTS);
    return pretended > 0 ? seat.rank() % pretended : Fingerprint.of(KERNEL.orElse(seat.host()));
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
