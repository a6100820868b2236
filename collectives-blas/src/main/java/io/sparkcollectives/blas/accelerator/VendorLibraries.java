package io.sparkcollectives.blas.accelerator;

import com.sun.jna.Function;
import com.sun.jna.Library;
import com.sun.jna.NativeLibrary;
import io.sparkcollectives.blas.DeviceSettings;
import io.sparkcollectives.spi.Settings;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A vendor's shared libraries. A function is looked up in all, because releases move them. */
public final class VendorLibraries {
  private static final Map<String, Integer> LAZY_AND_GLOBAL =
      Map.of(Library.OPTION_OPEN_FLAGS, 0x101);

  /** Every library that was ever opened. JNA would unload one that nothing refers to. */
  private static final Map<String, NativeLibrary> OPEN = new ConcurrentHashMap<>();

  private final List<NativeLibrary> libraries = new ArrayList<>();
  private final List<String> folders;
  private final Map<String, Optional<Function>> functions = new ConcurrentHashMap<>();

  /**
   * Searches where the system's loader does, and then in the toolkit's lib64.
   *
   * @param homeVariable the environment variable with the toolkit's folder
   * @param usualHomes the folders to try if that variable is not set
   */
  public VendorLibraries(Settings settings, String homeVariable, String... usualHomes) {
    String home = System.getenv(homeVariable);
    Stream<String> homes = home == null ? Stream.of(usualHomes) : Stream.of(home);
    List<String> usual = Stream.concat(Stream.of(""), homes.map(each -> each + "/lib64/")).toList();
    this.folders =
        settings.get(DeviceSettings.LIBRARY_FOLDER).map(only -> List.of(only + "/")).orElse(usual);
  }

  /** Opens the first of the libraries that exists, and gives its name. */
  public String openOne(String... names) {
    List<String> problems = new ArrayList<>();
    // Folder by folder, so that a newer release elsewhere is not mixed with the user's.
    for (String folder : folders) {
      for (String name : names) {
        try {
          libraries.add(
              OPEN.computeIfAbsent(
                  folder + name, file -> NativeLibrary.getInstance(file, LAZY_AND_GLOBAL)));
          return name;
        } catch (UnsatisfiedLinkError e) {
          // The loader's own reason follows JNA's first line.
          Stream<String> lines = String.valueOf(e.getMessage()).lines().limit(2);
          problems.add(lines.reduce((first, second) -> second).orElse(name));
        }
      }
    }
    throw new DeviceException(
        "a library cannot be loaded; expected its folder in LD_LIBRARY_PATH. "
            + String.join("; ", problems.subList(0, names.length)));
  }

  public void openIfPresent(String name) {
    try {
      openOne(name);
    } catch (DeviceException absent) {
      // Only some releases have this library.
    }
  }

  public boolean has(String function) {
    return functions.computeIfAbsent(function, this::find).isPresent();
  }

  /** Calls a function that returns a status code. */
  public int status(String function, @Nullable Object... arguments) {
    return get(function).invokeInt(arguments);
  }

  /** Calls a function that returns a C string. */
  public @Nullable String text(String function, Object... arguments) {
    return get(function).invokeString(arguments, false);
  }

  public Function get(String name) {
    Optional<Function> function = functions.computeIfAbsent(name, this::find);
    if (function.isEmpty()) {
      List<String> opened = libraries.stream().map(NativeLibrary::getName).toList();
      throw new DeviceException(name + " is in none of " + opened + ".");
    }
    return function.get();
  }

  private Optional<Function> find(String name) {
    for (NativeLibrary library : libraries) {
      try {
        return Optional.of(library.getFunction(name));
      } catch (UnsatisfiedLinkError absent) {
        // The next library may have it.
      }
    }
    return Optional.empty();
  }
}
