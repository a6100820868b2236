package io.sparkcollectives.benchmarks;

import java.util.Locale;

/** Prints each comparison as a row of a Markdown table. */
final class Report {
  Report() {
    System.out.printf(
        "Spark %s, Java %s, %d cores%n%n| work | ours | peer | its time | speed-up |%n|---|---|---|---|---|%n",
        org.apache.spark.package$.MODULE$.SPARK_VERSION(),
        Runtime.version().feature(),
        Runtime.getRuntime().availableProcessors());
  }

  void add(String work, double ourSeconds, String peer, double peerSeconds) {
    System.out.printf(
        Locale.ROOT,
        "| %s | %s | %s | %s | %.2f |%n",
        work,
        time(ourSeconds),
        peer,
        time(peerSeconds),
        peerSeconds / ourSeconds);
  }

  static String time(double seconds) {
    double scale = seconds < 1e-3 ? 1e6 : seconds < 1 ? 1e3 : 1;
    return String.format(
        Locale.ROOT, "%.3g %s", seconds * scale, scale == 1e6 ? "us" : scale == 1e3 ? "ms" : "s");
  }
}
