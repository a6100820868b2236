package io.sparkcollectives.blas;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.NativeFolder;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.function.Supplier;
import org.bytedeco.javacpp.Loader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Loads each native library on first use, and warns once if it cannot. */
public final class Natives {
  private static final Logger LOG = LoggerFactory.getLogger(Natives.class);
  private static final String JAVACPP = "org.bytedeco.javacpp.";

  /** A system property, because that is all that class loaders share. */
  private static final String LOADED_BEFORE = "io.sparkcollectives.nativesLoaded";

  private static final Map<String, Boolean> LOADED = new HashMap<>();

  private Natives() {}

  public static boolean hasOneDnn() {
    return has(
        "oneDNN",
        () -> {
          OneDnn.load();
          return new OneDnn(ElementType.FLOAT32, 1);
        });
  }

  public static boolean hasOpenBlas() {
    return has(
        "OpenBLAS",
        () -> {
          OpenBlas.load();
          return new OpenBlas(1);
        });
  }

  private static synchronized boolean has(String name, Supplier<Device> load) {
    return LOADED.computeIfAbsent(name, unused -> tryToLoad(name, load));
  }

  private static boolean tryToLoad(String name, Supplier<Device> load) {
    try {
      if (LOADED.isEmpty()) {
        configure();
      }
      // The JVM links a method on its first call, so only a product shows that all are there.
      try (Device device = load.get()) {
        ElementType type = device.inputType();
        device
            .prepare(Tensor.zeros(type, 1, 1), 1)
            .run(device.allocate(type, 1), 1, device.allocate(type, 1), 0);
      }
      return true;
    } catch (LinkageError | RuntimeException | IOException e) {
      LOG.warn(
          "{} cannot be loaded, so matmuls use Breeze's BLAS, which is many times slower without natives of its own. {} The reason: {}",
          name,
          advice(),
          e.toString());
      return false;
    }
  }

  private static String advice() {
    String ours = versionOf("dnnl").replaceFirst(".*-", "");
    String found = versionOf("javacpp");
    if (!ours.equals(found)) {
      return "JavaCPP "
          + found
          + " comes first on the class path, and it needs "
          + ours
          + ". Remove that jar, or put ours before it.";
    }
    return NativeFolder.problems().orElse("It needs Linux on x86_64 or arm64, and glibc 2.34.");
  }

  /** From the first jar that has it, which is where its classes come from too. */
  private static String versionOf(String artifact) {
    Properties maven = new Properties();
    try (InputStream in =
        Natives.class.getResourceAsStream(
            "/META-INF/maven/org.bytedeco/" + artifact + "/pom.properties")) {
      if (in != null) {
        maven.load(in);
      }
    } catch (IOException ignored) {
      // Only the advice is the poorer for it.
    }
    return maven.getProperty("version", "");
  }

  private static void configure() throws IOException {
    Properties system = System.getProperties();
    // JavaCPP would throw OutOfMemoryError once the process outgrows a multiple of its heap.
    system.putIfAbsent(JAVACPP + "maxBytes", "0");
    system.putIfAbsent(JAVACPP + "maxPhysicalBytes", "0");
    NativeFolder.choose(system);
    if (system.putIfAbsent(LOADED_BEFORE, "true") == null) {
      return;
    }
    // The JVM gives a library's file to one class loader only, so a second one needs copies.
    Object before = system.put(JAVACPP + "cachedir", Loader.getTempDir().getPath());
    try {
      Loader.getCacheDir();
    } finally {
      system.compute(JAVACPP + "cachedir", (name, ours) -> before);
    }
  }
}
