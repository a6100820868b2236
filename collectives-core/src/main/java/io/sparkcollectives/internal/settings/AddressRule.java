package io.sparkcollectives.internal.settings;

import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.UnknownHostException;
import java.util.Comparator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** An address setting: a host name, address, interface or subnet, which each host resolves. */
public record AddressRule(String text) {
  private static final Pattern SUBNET = Pattern.compile("([0-9a-fA-F.:]+)/(\\d{1,3})");

  /** This host's address on the interface or subnet. A name or an address is returned as it is. */
  public String resolve() throws IOException {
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
}
