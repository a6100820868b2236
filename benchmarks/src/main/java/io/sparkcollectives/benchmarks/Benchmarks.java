package io.sparkcollectives.benchmarks;

import java.util.List;

/** The command line of the benchmarks. */
public final class Benchmarks {
  private interface Benchmark {
    void run(Report report) throws Exception;
  }

  private record Entry(String name, String about, Benchmark benchmark) {}

  private static final List<Entry> ALL =
      List.of(
          new Entry(
              "matmul", "the fused operator on one rank, beside bare oneDNN", MatMulBenchmark::run),
          new Entry(
              "spark",
              "allReduce and an empty gang, beside Spark's own ways",
              SparkBenchmark::run));

  private Benchmarks() {}

  public static void main(String[] args) throws Exception {
    List<String> names = List.of(args);
    if (!ALL.stream().map(Entry::name).toList().containsAll(names)) {
      System.out.println(
          "Usage: [SPARK_VERSION=4.3.0] benchmarks/run [NAME ...]\nWithout a name, all run. Run nothing else meanwhile.\n");
      ALL.forEach(entry -> System.out.printf("  %-12s %s%n", entry.name(), entry.about()));
      System.exit(names.contains("--help") ? 0 : 2);
    }
    Report report = new Report();
    for (Entry entry : ALL) {
      if (names.isEmpty() || names.contains(entry.name())) {
        entry.benchmark().run(report);
      }
    }
  }
}
