package io.sparkcollectives.mc2.internal.device;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.bytedeco.javacpp.Loader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Loads each native library on first use, and warns once if it cannot. */
final class Natives {
  private static final Logger LOG = LoggerFactory.getLogger(Natives.class);
  private static final String JAVACPP = "org.bytedeco.javacpp.";

  /** A system property, because that is all that class loaders share. */
  private static final String LOADED_BEFORE = "io.sparkcollectives.nativesLoaded";

  private static final Map<String, Boolean> LOADED = new HashMap<>();

  private Natives() {}

  static boolean hasOneDnn() {
    return has("oneDNN", () -> OneDnn.load());
  }

  static boolean hasOpenBlas() {
    return has("OpenBLAS", () -> OpenBlas.load());
  }

  private static synchronized boolean has(String name, Runnable load) {
    return LOADED.computeIfAbsent(name, unused -> tryToLoad(name, load));
  }

  private static boolean tryToLoad(String name, Runnable load) {
    try {
      if (LOADED.isEmpty()) {
        configure();
      }
      load.run();
      return true;
    } catch (LinkageError | RuntimeException | IOException e) {
      LOG.warn(
          "{} cannot be loaded, so matmuls use Breeze's BLAS, which is many times slower without natives of its own."
              + " It needs Linux on x86_64 or arm64, glibc 2.34 and a writable home or temporary folder. The reason: {}",
          name,
          e.toString());
      return false;
    }
  }

  private static void configure() throws IOException {
    Properties system = System.getProperties();
    // JavaCPP would throw OutOfMemoryError once the process outgrows a multiple of its heap.
    system.putIfAbsent(JAVACPP + "maxBytes", "0");
    system.putIfAbsent(JAVACPP + "maxPhysicalBytes", "0");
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
