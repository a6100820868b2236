package io.sparkcollectives.benchmarks;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/** Prints comparisons as Markdown tables. */
final class Report {
  private String heading = "";

  Report() {
    System.out.printf(
        "Spark %s, Java %s, %d cores. In brackets: that time divided by ours.%n",
        org.apache.spark.package$.MODULE$.SPARK_VERSION(),
        Runtime.version().feature(),
        Runtime.getRuntime().availableProcessors());
  }

  void add(String work, double ourSeconds, String peer, double peerSeconds) {
    row(
        List.of("work", "ours", "peer", "its time"),
        List.of(work, time(ourSeconds), peer, beside(peerSeconds, ourSeconds)));
  }

  /** The first name is ours. A peer that did not run, or not that far, leaves its cells empty. */
  void compare(List<String> works, Map<String, double[]> seconds, String... names) {
    double[] ours = requireNonNull(seconds.get(names[0]));
    for (int i = 0; i < works.size(); i++) {
      List<String> cells = new ArrayList<>(List.of(works.get(i), time(ours[i])));
      for (int peer = 1; peer < names.length; peer++) {
        double[] theirs = seconds.getOrDefault(names[peer], new double[0]);
        cells.add(i < theirs.length ? beside(theirs[i], ours[i]) : "");
      }
      row(Stream.concat(Stream.of("work"), Stream.of(names)).toList(), cells);
    }
  }

  /** Starts a new table if the columns have changed. */
  void row(List<String> columns, List<String> cells) {
    if (!heading.equals(line(columns))) {
      heading = line(columns);
      System.out.println("\n" + heading + "\n" + "|---".repeat(columns.size()) + "|");
    }
    System.out.println(line(cells));
  }

  private static String line(List<String> cells) {
    return "| " + String.join(" | ", cells) + " |";
  }

  private static String beside(double theirs, double ours) {
    return String.format(Locale.ROOT, "%s (%.2f)", time(theirs), theirs / ours);
  }

  static String time(double seconds) {
    double scale = seconds < 0.9995e-3 ? 1e6 : seconds < 0.9995 ? 1e3 : 1;
    return String.format(
        Locale.ROOT, "%.3g %s", seconds * scale, scale == 1e6 ? "us" : scale == 1e3 ? "ms" : "s");
  }

  static String size(long bytes) {
    int unit = (63 - Long.numberOfLeadingZeros(Math.max(1, bytes))) / 10;
    return String.format(Locale.ROOT, "%.1f", bytes / Math.pow(1024, unit)).replace(".0", "")
        + " "
        + List.of("B", "KiB", "MiB", "GiB").get(unit);
  }
}
