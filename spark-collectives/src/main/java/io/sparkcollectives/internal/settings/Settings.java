package io.sparkcollectives.internal.settings;

import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** An immutable set of settings, each checked as it is given. */
public final class Settings implements Serializable {
  private static final long serialVersionUID = 1;

  public static final String PREFIX = "spark.collectives.";
  public static final Settings DEFAULTS = new Settings(new HashMap<>());

  public static final Setting<Duration> TIMEOUT = Setting.duration("timeout", "30min");
  public static final Setting<Duration> START_TIMEOUT = Setting.duration("startTimeout", "120s");
  public static final Setting<Duration> HEARTBEAT_TIMEOUT =
      Setting.duration("heartbeatTimeout", "120s");
  public static final Setting<String> REPRODUCIBLE =
      Setting.choice("reproducible", "true", "false");
  public static final Setting<String> TRANSPORT = Setting.choice("transport", "auto", "tcp");
  public static final Setting<PortRange> PORTS =
      new Setting<>(
          "ports", "0", "a range of ports such as 40000-40100, or 0 for any", PortRange::parse);
  public static final Setting<String> BIND_ADDRESS = Setting.text("bindAddress");
  public static final Setting<String> ADVERTISED_HOST = Setting.text("advertisedHost");
  public static final Setting<String> DEVICE =
      Setting.choice("device", "auto", "cpu", "ascend", "cuda");
  public static final Setting<String> NPU_RESOURCE =
      new Setting<>(
          "npuResource",
          "npu",
          "the name of a Spark resource",
          text -> Optional.of(text).filter(name -> name.matches("[^.\\s]+")));
  public static final Setting<String> TRACE = Setting.text("trace");

  // For tests and benchmarks: not listed to users, and free to change.
  public static final Setting<Integer> SEGMENT_BYTES =
      Setting.integer("internal.segmentBytes", 512 * 1024, 8);
  public static final Setting<Integer> SOCKET_BUFFER_BYTES =
      Setting.integer("internal.socketBufferBytes", 0, 0);
  public static final Setting<Integer> HOSTS = Setting.integer("internal.hosts", 0, 0);
  public static final Setting<String> SHARED_FOLDER =
      new Setting<>("internal.sharedFolder", "/dev/shm", "a folder", Optional::of);
  public static final Setting<String> ENCRYPT = Setting.choice("internal.encrypt", "false", "true");
  public static final Setting<String> MATMUL =
      Setting.choice("internal.matmul", "native", "breeze");
  public static final Setting<String> LIBRARY_FOLDER = Setting.text("internal.libraryFolder");
  public static final Setting<Integer> TILE_ROWS = Setting.integer("internal.tileRows", 0, 0);
  public static final Setting<Integer> BATCH_ELEMENTS =
      Setting.integer("internal.batchElements", 8 << 20, 1);

  private static final List<Setting<?>> ALL =
      List.of(
          TIMEOUT,
          START_TIMEOUT,
          HEARTBEAT_TIMEOUT,
          REPRODUCIBLE,
          TRANSPORT,
          PORTS,
          BIND_ADDRESS,
          ADVERTISED_HOST,
          DEVICE,
          NPU_RESOURCE,
          TRACE,
          SEGMENT_BYTES,
          SOCKET_BUFFER_BYTES,
          HOSTS,
          SHARED_FOLDER,
          ENCRYPT,
          MATMUL,
          LIBRARY_FOLDER,
          TILE_ROWS,
          BATCH_ELEMENTS);

  private final HashMap<String, String> given;

  @SuppressWarnings("NonApiType") // The field must be serializable.
  private Settings(HashMap<String, String> given) {
    this.given = given;
  }

  /** The name may carry the prefix that it has in Spark's configuration. */
  public Settings with(String name, String value) {
    String bare =
        Checks.present(name, "name").startsWith(PREFIX) ? name.substring(PREFIX.length()) : name;
    Setting<?> setting =
        ALL.stream()
            .filter(s -> s.name().equalsIgnoreCase(bare))
            .findAny()
            .orElseThrow(() -> unknown(name));
    setting.parse(Checks.present(value, "The value of '" + name + "'"));
    HashMap<String, String> copy = new HashMap<>(given);
    copy.put(setting.name(), value);
    return new Settings(copy);
  }

  /** These settings, with the other's taking precedence. */
  public Settings overriddenBy(Settings other) {
    HashMap<String, String> copy = new HashMap<>(given);
    copy.putAll(other.given);
    return new Settings(copy);
  }

  public <T> T get(Setting<T> setting) {
    return setting.parse(given.getOrDefault(setting.name(), setting.fallback()));
  }

  /** For messages: "timeout = 30min". */
  public String describe(Setting<?> setting) {
    return setting.name() + " = " + given.getOrDefault(setting.name(), setting.fallback());
  }

  private static IllegalArgumentException unknown(String name) {
    return Checks.badArgument(
        "Unknown setting '%s'. The settings are: %s.",
        name,
        ALL.stream()
            .map(Setting::name)
            .filter(n -> !n.startsWith("internal."))
            .collect(Collectors.joining(", ")));
  }
}
