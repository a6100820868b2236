package io.sparkcollectives.blas.ascend;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Counts this host's Ascend devices without loading CANN, as bin/discover-npus does. */
public final class NpuCount {
  static final String VISIBLE = "ASCEND_RT_VISIBLE_DEVICES";

  private static final Logger LOG = LoggerFactory.getLogger(NpuCount.class);
  private static final int SMI_SECONDS = 30;

  private NpuCount() {}

  public static int onThisHost() {
    return of(System.getenv(VISIBLE), "npu-smi", new File("/dev"));
  }

  /** Parses a list of ids as CANN does: up to the first non-number, and only if they ascend. */
  static List<Integer> visible(String list) {
    List<Integer> ids =
        Stream.of(list.split(","))
            .takeWhile(id -> id.matches("\\d{1,9}"))
            .map(Integer::valueOf)
            .toList();
    return ids.equals(ids.stream().distinct().sorted().toList()) ? ids : List.of();
  }

  /** Counts the visible list if it is set, else the chips of npu-smi, else the device files. */
  static int of(@Nullable String visible, String smi, File devices) {
    if (visible != null) {
      return visible(visible).size();
    }
    // Columns differ between generations, but a row starts with a number and ends with its chip.
    Stream<String> rows = smiTable(smi).lines().map(String::strip);
    long chips = rows.filter(row -> row.matches("-?\\d+\\s.*") && !row.matches(".*\\sMcu")).count();
    if (chips > 0) {
      return (int) chips;
    }
    String[] files = devices.list((folder, name) -> name.matches("davinci\\d+"));
    return files == null ? 0 : files.length;
  }

  /** The output of {@code npu-smi info -m}, or "" if it is missing, fails or hangs. */
  private static String smiTable(String smi) {
    try {
      ProcessBuilder command = new ProcessBuilder(smi, "info", "-m");
      Process process = command.redirectError(ProcessBuilder.Redirect.DISCARD).start();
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
