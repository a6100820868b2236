package io.sparkcollectives.internal.settings;

import io.sparkcollectives.spi.Setting;
import io.sparkcollectives.spi.Settings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** The settings of gangs and their collectives. docs/cluster.md explains them. */
public final class CoreSettings implements Settings.Module {
  /** How ranks of one host communicate: AUTO prefers shared memory. */
  public enum Transport {
    AUTO,
    TCP
  }

  public static final Setting<Duration> TIMEOUT = Setting.duration("timeout", "30min");
  public static final Setting<Duration> START_TIMEOUT = Setting.duration("startTimeout", "120s");
  public static final Setting<Duration> HEARTBEAT_TIMEOUT =
      Setting.duration("heartbeatTimeout", "120s");
  public static final Setting<Transport> TRANSPORT =
      Setting.oneOf("transport", List.of(Transport.values()));
  public static final Setting<PortRange> PORTS =
      new Setting<>(
          "ports", "0", "a range of ports such as 40000-40100, or 0 for any", PortRange::parse);
  public static final Setting<Optional<AddressRule>> BIND_ADDRESS =
      Setting.optional("bindAddress", AddressRule::new);
  public static final Setting<Optional<AddressRule>> ADVERTISED_HOST =
      Setting.optional("advertisedHost", AddressRule::new);
  public static final Setting<Optional<Folder>> TRACE = Setting.optional("trace", Folder::new);

  // For tests and benchmarks: not listed to users, and free to change.
  public static final Setting<Integer> SEGMENT_BYTES =
      Setting.integer("internal.segmentBytes", 512 * 1024, 8);
  public static final Setting<Integer> SOCKET_BUFFER_BYTES =
      Setting.integer("internal.socketBufferBytes", 0, 0);
  public static final Setting<Integer> HOSTS = Setting.integer("internal.hosts", 0, 0);
  public static final Setting<Path> SHARED_FOLDER =
      new Setting<>(
          "internal.sharedFolder", "/dev/shm", "a folder", text -> Optional.of(Path.of(text)));
  public static final Setting<Boolean> ALWAYS_CHECKPOINT =
      Setting.flag("internal.alwaysCheckpoint", false);
  public static final Setting<Boolean> ENCRYPT = Setting.flag("internal.encrypt", false);

  @Override
  public List<Setting<?>> settings() {
    return List.of(
        TIMEOUT,
        START_TIMEOUT,
        HEARTBEAT_TIMEOUT,
        TRANSPORT,
        PORTS,
        BIND_ADDRESS,
        ADVERTISED_HOST,
        TRACE,
        SEGMENT_BYTES,
        SOCKET_BUFFER_BYTES,
        HOSTS,
        SHARED_FOLDER,
        ALWAYS_CHECKPOINT,
        ENCRYPT);
  }
}
