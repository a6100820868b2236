package io.sparkcollectives.blas.ascend;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Counts the Ascend devices of this host, without loading CANN. bin/discover-npus does the same.
 */
public final class NpuCount {
  static final String VISIBLE = "ASCEND_RT_VISIBLE_DEVICES";

  private static final Logger LOG = LoggerFactory.getLogger(NpuCount.class);
  private static final int SMI_SECONDS = 30;

  private NpuCount() {}

  public static int onThisHost() {
    return of(System.getenv(VISIBLE), "npu-smi", new File("/dev"));
  }

  /** As CANN reads the list: up to the first entry that is no number, and only if they ascend. */
  static List<Integer> visible(String list) {
    List<Integer> ids =
        Stream.of(list.split(","))
            .takeWhile(id -> id.matches("\\d{1,9}"))
            .map(Integer::valueOf)
            .toList();
    return ids.equals(ids.stream().distinct().sorted().toList()) ? ids : List.of();
  }

  /** From the first of the three that tells. */
  static int of(@Nullable String visible, String smi, File devices) {
    if (visible != null) {
      return visible(visible).size();
    }
    // The columns differ between generations, but every row starts with a number and ends with the
    // chip's name.
    long chips =
        table(smi)
            .lines()
            .map(String::strip)
            .filter(row -> row.matches("-?\\d+\\s.*") && !row.matches(".*\\sMcu"))
            .count();
    return chips > 0
        ? (int) chips
        : Objects.requireNonNullElse(
                devices.list((folder, name) -> name.matches("davinci\\d+")), new String[0])
            .length;
  }

  /** Empty if it is missing, fails or hangs. */
  private static String table(String smi) {
    try {
      Process process =
          new ProcessBuilder(smi, "info", "-m")
              .redirectError(ProcessBuilder.Redirect.DISCARD)
              .start();
      try (InputStream output = process.getInputStream()) {
        // The table is far smaller than a pipe's buffer, so it can be read afterwards.
        return process.waitFor(SMI_SECONDS, TimeUnit.SECONDS) && process.exitValue() == 0
            ? new String(output.readAllBytes(), StandardCharsets.UTF_8)
            : "";
      } finally {
        process.destroyForcibly();
      }
    } catch (IOException e) {
      LOG.debug("{} cannot be run: {}", smi, e.getMessage());
      return "";
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return "";
    }
  }
}
