package io.sparkcollectives.mc2.internal.device;

import com.sun.jna.Function;
import com.sun.jna.Library;
import com.sun.jna.NativeLibrary;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.spi.Settings;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.spark.sql.functions;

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
   */
  public Symbols(Settings settings, String homeVariable, String usualHome) {
    String home = Objects.requireNonNullElse(System.getenv(homeVariable), usualHome);
    this.folders =
        settings
            .get(Mc2Settings.LIBRARY_FOLDER)
            .map(only -> List.of(only + "/"))
            .orElse(List.of("", home + "/lib64/"));
  }

  /** Opens all that exist, and gives why each of the others does not. */
  public List<String> openAny(String... names) {
    List<String> problems = new ArrayList<>();
    for (String name : names) {
      open(name).ifPresent(problems::add);
    }
    return problems;
  }

  /** Opens the first that exists, and gives its name. */
  public String openOne(String... names) {
    List<String> problems = new ArrayList<>();
    for (String name : names) {
      Optional<String> problem = open(name);
      if (problem.isEmpty()) {
        return name;
      }
      problems.add(problem.get());
    }
    throw missing(problems);
  }

  public static DeviceException missing(List<String> problems) {
    return new DeviceException(
        "a library cannot be loaded; expected its folder in LD_LIBRARY_PATH. "
            + String.join("; ", problems));
  }

  private Optional<String> open(String name) {
    String problem = null;
    for (String folder : folders) {
      try {
        libraries.add(
            OPEN.computeIfAbsent(
                folder + name,
                file ->
                    NativeLibrary.getInstance(
                        file, Map.of(Library.OPTION_OPEN_FLAGS, RTLD_LAZY_AND_GLOBAL))));
        return Optional.empty();
      } catch (UnsatisfiedLinkError e) {
        // The loader's own reason follows JNA's first line.
        problem =
            problem != null
                ? problem
                : String.valueOf(e.getMessage())
                    .lines()
                    .limit(2)
                    .reduce((first, second) -> second)
                    .orElse(name);
      }
    }
    return Optional.ofNullable(problem);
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
