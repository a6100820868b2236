package io.sparkcollectives.benchmarks;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** Prints comparisons as Markdown tables. */
final class Report {
  private String heading = "";

  Report() {
    System.out.printf(
        "Spark %s, Java %s, %d cores. In brackets: that time divided by ours, and its range.%n",
        org.apache.spark.package$.MODULE$.SPARK_VERSION(),
        Runtime.version().feature(),
        Runtime.getRuntime().availableProcessors());
  }

  void add(String work, Samples ours, String peer, Samples theirs) {
    row(
        List.of("work", "ours", "peer", "its time"),
        List.of(work, time(ours.median()), peer, beside(theirs, ours)));
  }

  /** The first name is ours. A peer that did not run, or not that far, leaves its cells empty. */
  void compare(List<String> works, Turns turns, String... names) {
    for (int i = 0; i < works.size(); i++) {
      Samples ours = turns.samples(names[0], i).orElseThrow();
      List<String> cells = new ArrayList<>(List.of(works.get(i), time(ours.median())));
      for (int peer = 1; peer < names.length; peer++) {
        cells.add(turns.samples(names[peer], i).map(theirs -> beside(theirs, ours)).orElse(""));
      }
      row(Stream.concat(Stream.of("work"), Stream.of(names)).toList(), cells);
    }
  }

  /** The first samples are ours, and the others those of the peers. */
  void compare(String work, List<String> peers, Samples[] seconds) {
    row(
        Stream.concat(Stream.of("work", "ours"), peers.stream()).toList(),
        Stream.concat(
                Stream.of(work, time(seconds[0].median())),
                Stream.of(seconds).skip(1).map(theirs -> beside(theirs, seconds[0])))
            .toList());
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

  private static String beside(Samples theirs, Samples ours) {
    return time(theirs.median()) + " (" + theirs.ratioTo(ours) + ")";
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
