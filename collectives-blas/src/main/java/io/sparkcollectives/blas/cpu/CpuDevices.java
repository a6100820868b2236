package io.sparkcollectives.blas.cpu;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.DeviceSettings;
import io.sparkcollectives.internal.util.NativeFolder;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.bytedeco.javacpp.Loader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens CPU devices. Loads each native library on first use, and warns once if it cannot. */
public final class CpuDevices {
  private static final Logger LOG = LoggerFactory.getLogger(CpuDevices.class);
  private static final String JAVACPP = "org.bytedeco.javacpp.";

  /** Marks that some class loader has loaded the libraries. Only system properties reach all. */
  private static final String LOADED_BEFORE = "io.sparkcollectives.nativesLoaded";

  /** Whether each library that has been tried works, by its name. */
  private static final Map<String, Boolean> LOADED = new HashMap<>();

  private CpuDevices() {}

  /** Opens OpenBLAS for float64 and oneDNN for the other types, or else Breeze's BLAS. */
  public static Device open(Rank rank, ElementType type) {
    boolean doubles = type == ElementType.FLOAT64;
    if (rank.settings().get(DeviceSettings.MATMUL) == DeviceSettings.CpuLibrary.BREEZE
        || !isLoaded(doubles)) {
      return new BreezeDevice(type);
    }
    return doubles ? new OpenBlasDevice(rank.cores()) : new OneDnnDevice(type, rank.cores());
  }

  private static synchronized boolean isLoaded(boolean doubles) {
    return LOADED.computeIfAbsent(
        doubles ? "OpenBLAS" : "oneDNN", name -> tryToLoad(name, doubles));
  }

  private static boolean tryToLoad(String name, boolean doubles) {
    try {
      if (LOADED.isEmpty()) {
        configureJavaCpp();
      }
      // The JVM links a method on its first call, so only a product shows that all are there.
      try (Device device = doubles ? OpenBlasDevice.load() : OneDnnDevice.load()) {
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
    String needed = versionOf("dnnl").replaceFirst(".*-", "");
    String found = versionOf("javacpp");
    if (!needed.equals(found)) {
      return "JavaCPP %s comes first on the class path, and it needs %s. Remove that jar, or put ours before it."
          .formatted(found, needed);
    }
    return NativeFolder.problems().orElse("It needs Linux on x86_64 or arm64, and glibc 2.34.");
  }

  /** The version in the first jar that has the artifact, which also supplies its classes. */
  private static String versionOf(String artifact) {
    Properties maven = new Properties();
    String file = "/META-INF/maven/org.bytedeco/" + artifact + "/pom.properties";
    try (InputStream in = CpuDevices.class.getResourceAsStream(file)) {
      if (in != null) {
        maven.load(in);
      }
    } catch (IOException ignored) {
      // The version only serves the advice in a warning.
    }
    return maven.getProperty("version", "");
  }

  private static void configureJavaCpp() throws IOException {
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
