package io.sparkcollectives.internal.control.connect;

import io.sparkcollectives.internal.settings.AddressRule;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.util.Optional;

/** Turns the address settings, which all hosts share, into this host's addresses. */
public final class Addresses {
  private Addresses() {}

  /** The address that peers are told to dial. */
  public static String advertised(Settings settings, String sparkHost) throws IOException {
    Optional<AddressRule> given = settings.get(CoreSettings.ADVERTISED_HOST);
    if (given.isPresent()) {
      return given.get().resolve();
    }
    Optional<AddressRule> bind = settings.get(CoreSettings.BIND_ADDRESS);
    return bind.isEmpty() || InetAddress.getByName(bind.get().resolve()).isAnyLocalAddress()
        ? sparkHost
        : bind.get().resolve();
  }

  /** The address to listen on: all, if the advertised one is not this host's, as behind NAT. */
  public static InetAddress bound(Settings settings, String advertised) throws IOException {
    Optional<AddressRule> given = settings.get(CoreSettings.BIND_ADDRESS);
    if (given.isPresent()) {
      return InetAddress.getByName(given.get().resolve());
    }
    InetAddress address = InetAddress.getByName(advertised);
    boolean local =
        address.isLoopbackAddress() || NetworkInterface.getByInetAddress(address) != null;
    return local ? address : new InetSocketAddress(0).getAddress();
  }

  static String describe(String host, int port) {
    return (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host) + ":" + port;
  }
}
