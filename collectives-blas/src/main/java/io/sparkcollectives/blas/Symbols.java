package io.sparkcollectives.blas;

import com.sun.jna.Function;
import com.sun.jna.Library;
import com.sun.jna.NativeLibrary;
import io.sparkcollectives.spi.Settings;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** A vendor's functions, each looked up along several libraries because releases move them. */
public final class Symbols {
  private static final int RTLD_LAZY_AND_GLOBAL = 0x101;

  /** For ever: JNA would unload a library that nothing refers to. */
  private static final Map<String, NativeLibrary> OPEN = new ConcurrentHashMap<>();

  private final List<NativeLibrary> libraries = new ArrayList<>();
  private final List<String> folders;
  private final Map<String, Optional<Function>> functions = new ConcurrentHashMap<>();

  /**
   * Looks where the system's loader does, and then in the toolkit's lib64.
   *
   * @param homeVariable the environment variable with the toolkit's folder
   * @param usualHomes where to look if it is not set
   */
  public Symbols(Settings settings, String homeVariable, String... usualHomes) {
    String home = System.getenv(homeVariable);
    Stream<String> homes = home == null ? Stream.of(usualHomes) : Stream.of(home);
    this.folders =
        settings
            .get(DeviceSettings.LIBRARY_FOLDER)
            .map(only -> List.of(only + "/"))
            .orElse(Stream.concat(Stream.of(""), homes.map(each -> each + "/lib64/")).toList());
  }

  /** Opens the first that exists, and gives its name. */
  public String openOne(String... names) {
    List<String> problems = new ArrayList<>();
    return openFirst(List.of(names), problems)
        .orElseThrow(
            () ->
                new DeviceException(
                    "a library cannot be loaded; expected its folder in LD_LIBRARY_PATH. "
                        + String.join("; ", problems.subList(0, names.length))));
  }

  public void openIfPresent(String name) {
    var unused = openFirst(List.of(name), new ArrayList<>());
  }

  /** Folder by folder, so that a newer release elsewhere is not mixed with the user's. */
  private Optional<String> openFirst(List<String> names, List<String> problems) {
    for (String folder : folders) {
      for (String name : names) {
        try {
          libraries.add(
              OPEN.computeIfAbsent(
                  folder + name,
                  file ->
                      NativeLibrary.getInstance(
                          file, Map.of(Library.OPTION_OPEN_FLAGS, RTLD_LAZY_AND_GLOBAL))));
          return Optional.of(name);
        } catch (UnsatisfiedLinkError e) {
          // The loader's own reason follows JNA's first line.
          problems.add(
              String.valueOf(e.getMessage())
                  .lines()
                  .limit(2)
                  .reduce((first, second) -> second)
                  .orElse(name));
        }
      }
    }
    return Optional.empty();
  }

  public boolean has(String name) {
    return find(name).isPresent();
  }

  public Function get(String name) {
    return find(name)
        .orElseThrow(
            () ->
                new DeviceException(
                    name
                        + " is in none of "
                        + libraries.stream().map(NativeLibrary::getName).toList()
                        + "."));
  }

  private Optional<Function> find(String name) {
    return functions.computeIfAbsent(
        name,
        unused ->
            libraries.stream()
                .flatMap(
                    library -> {
                      try {
                        return Stream.of(library.getFunction(name));
                      } catch (UnsatisfiedLinkError inAnother) {
                        return Stream.empty();
                      }
                    })
                .findFirst());
  }
}
