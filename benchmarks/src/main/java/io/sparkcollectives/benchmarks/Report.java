package io.sparkcollectives.benchmarks;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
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
    row("work | ours | peer | its time", work, time(ours.median()), peer, beside(theirs, ours));
  }

  /** Prints a row for each case. The first name is ours. An absent peer's cells stay empty. */
  void compare(List<String> cases, Turns turns, String... names) {
    for (int i = 0; i < cases.size(); i++) {
      List<Optional<Samples>> times = new ArrayList<>();
      for (String name : names) {
        times.add(turns.samples(name, i));
      }
      compare(String.join(" | ", names), cases.get(i), times);
    }
  }

  /** Prints our time, which comes first, and each peer's time with its ratio to ours. */
  void compare(String names, String work, List<Optional<Samples>> times) {
    Samples ours = times.get(0).orElseThrow();
    var peers = times.stream().skip(1).map(each -> each.map(its -> beside(its, ours)).orElse(""));
    row("work | " + names, Stream.concat(Stream.of(work, time(ours.median())), peers).toArray());
  }

  /** Prints a row, below a new heading if the columns have changed. They are written "a | b". */
  void row(String columns, Object... cells) {
    if (!heading.equals(columns)) {
      heading = columns;
      System.out.println("\n| " + columns + " |\n" + "|---".repeat(cells.length) + "|");
    }
    System.out.println(
        Stream.of(cells).map(String::valueOf).collect(Collectors.joining(" | ", "| ", " |")));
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
