package io.sparkcollectives.spi;

import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** An immutable set of settings, each checked as it is given. */
public final class Settings implements Serializable {
  private static final long serialVersionUID = 1;

  public static final String PREFIX = "spark.collectives.";
  public static final Settings DEFAULTS = new Settings(new HashMap<>());

  private static final Setting<Boolean> REPRODUCIBLE = Setting.flag("reproducible", true);
  private static final Map<String, Setting<?>> BY_NAME = known();

  /** The settings of a module or a feature. {@link ServiceLoader} finds it. */
  public interface Module {
    List<Setting<?>> settings();
  }

  private final HashMap<String, String> given;

  @SuppressWarnings("NonApiType") // The field must be serializable.
  private Settings(HashMap<String, String> given) {
    this.given = given;
  }

  /** The settings of all modules on the class path, the core included. */
  private static Map<String, Setting<?>> known() {
    Map<String, Setting<?>> all = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    all.put(REPRODUCIBLE.name(), REPRODUCIBLE);
    for (var module : ServiceLoader.load(Settings.Module.class, Settings.class.getClassLoader())) {
      module.settings().forEach(setting -> all.put(setting.name(), setting));
    }
    return all;
  }

  /** A copy with one value checked and set. The name may start with {@link #PREFIX}. */
  public Settings with(String name, String value) {
    String bare =
        Checks.present(name, "name").startsWith(PREFIX) ? name.substring(PREFIX.length()) : name;
    Setting<?> setting = BY_NAME.get(bare);
    if (setting == null) {
      String names =
          BY_NAME.keySet().stream()
              .filter(n -> !n.startsWith("internal."))
              .collect(Collectors.joining(", "));
      throw Checks.badArgument("Unknown setting '%s'. The settings are: %s.", name, names);
    }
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

  /** Whether the bits of a sum must be the same from run to run. */
  public boolean isReproducible() {
    return get(REPRODUCIBLE);
  }

  /** A setting and its value for an error message, such as "timeout = 30min". */
  public String describe(Setting<?> setting) {
    return setting.name() + " = " + given.getOrDefault(setting.name(), setting.fallback());
  }
}
