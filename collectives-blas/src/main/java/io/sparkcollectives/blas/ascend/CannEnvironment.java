package io.sparkcollectives.blas.ascend;

import com.sun.jna.NativeLibrary;
import io.sparkcollectives.spi.Settings;
import java.util.Locale;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** CANN's environment variables. They go through libc, as Java only has a copy from its start. */
final class CannEnvironment {
  static final String HOME = "ASCEND_HOME_PATH";
  static final String KERNELS = "ASCEND_OPP_PATH";
  static final String DETERMINISTIC = "HCCL_DETERMINISTIC";
  private static final String SIGNALS = "ASCEND_COREDUMP_SIGNAL";

  private static final Logger LOG = LoggerFactory.getLogger(CannEnvironment.class);
  private static final NativeLibrary LIBC = NativeLibrary.getProcess();

  private static boolean prepared;

  private CannEnvironment() {}

  /**
   * Sets our defaults, and must be called before CANN is loaded. Only the first call acts: CANN
   * reads the variables once, and its threads could crash on a later change.
   */
  static synchronized void prepare(Settings settings) {
    if (prepared) {
      return;
    }
    prepared = true;
    setIfAbsent(SIGNALS, "none");
    if (settings.isReproducible()) {
      setIfAbsent(DETERMINISTIC, "true");
    }
    String signals = get(SIGNALS).orElse("");
    if (!signals.equals("none")) {
      LOG.warn(
          "{} is '{}', so CANN takes over SIGSEGV, which is likely to crash the JVM. Unset it.",
          SIGNALS,
          signals);
    }
  }

  /** The value of HCCL_DETERMINISTIC that holds in this process. */
  static String determinism() {
    return get(DETERMINISTIC).orElse("false").toLowerCase(Locale.ROOT);
  }

  static Optional<String> get(String name) {
    return Optional.ofNullable(LIBC.getFunction("getenv").invokeString(new Object[] {name}, false))
        .filter(value -> !value.isEmpty());
  }

  private static void setIfAbsent(String name, String value) {
    if (get(name).isEmpty()) {
      LIBC.getFunction("setenv").invokeInt(new Object[] {name, value, 1});
    }
  }
}
