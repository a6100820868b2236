package io.sparkcollectives.internal.rendezvous;

import io.sparkcollectives.internal.settings.Settings;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.UnknownHostException;
import java.util.Comparator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Turns the address settings, which all hosts share, into this host's addresses. */
public final class Addresses {
  private static final Pattern SUBNET = Pattern.compile("([0-9a-fA-F.:]+)/(\\d{1,3})");

  private Addresses() {}

  /** What peers are told to dial. */
  static String advertised(Settings settings, String sparkHost) throws IOException {
    String given = settings.get(Settings.ADVERTISED_HOST);
    if (!given.isEmpty()) {
      return own(given);
    }
    String bind = settings.get(Settings.BIND_ADDRESS);
    return bind.isEmpty() || InetAddress.getByName(own(bind)).isAnyLocalAddress()
        ? sparkHost
        : own(bind);
  }

  /** Where to listen. An advertised address that is not this host's means NAT: listen on all. */
  static InetAddress bound(Settings settings, String advertised) throws IOException {
    String given = settings.get(Settings.BIND_ADDRESS);
    if (!given.isEmpty()) {
      return InetAddress.getByName(own(given));
    }
    InetAddress address = InetAddress.getByName(advertised);
    boolean local =
        address.isLoopbackAddress() || NetworkInterface.getByInetAddress(address) != null;
    return local ? address : new InetSocketAddress(0).getAddress();
  }

  /** This host's address on a named interface or in a subnet; any other text as it is. */
  private static String own(String text) throws IOException {
    Matcher subnet = SUBNET.matcher(text);
    Stream<InetAddress> candidates;
    NetworkInterface named = NetworkInterface.getByName(text);
    if (subnet.matches()) {
      byte[] network = InetAddress.getByName(subnet.group(1)).getAddress();
      int bits = Integer.parseInt(subnet.group(2));
      candidates =
          NetworkInterface.networkInterfaces()
              .flatMap(NetworkInterface::inetAddresses)
              .filter(address -> sharesPrefix(address.getAddress(), network, bits));
    } else if (named != null) {
      candidates = named.inetAddresses().filter(address -> !address.isLinkLocalAddress());
    } else {
      return text;
    }
    InetAddress chosen =
        candidates
            .min(Comparator.comparingInt(address -> address.getAddress().length))
            .orElseThrow(() -> new UnknownHostException("this host has no address in " + text));
    // Rebuilt from its bytes to drop the interface's name, which means nothing on another host.
    return InetAddress.getByAddress(chosen.getAddress()).getHostAddress();
  }

  private static boolean sharesPrefix(byte[] a, byte[] b, int bits) {
    return a.length == b.length
        && bits <= 8 * a.length
        && IntStream.range(0, bits)
            .allMatch(bit -> ((a[bit / 8] ^ b[bit / 8]) & (0x80 >> (bit % 8))) == 0);
  }

  static String describe(String host, int port) {
    return (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host) + ":" + port;
  }
}
