package io.sparkcollectives.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

/** Runs each job from the command line, and checks the files that it writes. */
class CommandsTest {
  @TempDir Path folder;

  private static int run(String... arguments) {
    return new CommandLine(new Examples()).execute(arguments);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "logistic | feature,weight",
        "kmeans | cluster,feature,value",
        "pca | component,feature,value",
        "split | feature,threshold,gain,left_rows,right_rows"
      })
  void jobsWriteTables(String job, String header) throws IOException {
    assertThat(run(job, "--ranks=3", "--output", folder.resolve("out").toString())).isZero();
    try (Stream<Path> files = Files.list(folder.resolve("out"))) {
      Path first =
          files.filter(file -> file.toString().endsWith(".csv")).sorted().findFirst().orElseThrow();
      assertThat(Files.readAllLines(first)).startsWith(header).hasSizeGreaterThan(1);
    }
  }

  /** Runs a job on a CSV text, and returns the last column of the table that it writes. */
  private double[] values(String csv, String... job) throws IOException {
    Path output = Files.createTempDirectory(folder, "").resolve("out");
    Stream<String> paths =
        Stream.of(
            "--input=" + Files.writeString(folder.resolve("in.csv"), csv), "--output=" + output);
    assertThat(run(Stream.concat(Stream.of(job), paths).toArray(String[]::new))).isZero();
    try (Stream<Path> files = Files.list(output)) {
      Path only = files.filter(file -> file.toString().endsWith(".csv")).findFirst().orElseThrow();
      return Files.readAllLines(only).stream()
          .skip(1)
          .mapToDouble(line -> Double.parseDouble(line.replaceAll(".*,", "")))
          .toArray();
    }
  }

  @Test
  void pointsOnALineFarFromTheOrigin() throws IOException {
    String points =
        "x,y,z\n1000000000,1000000000,7\n1000000003,1000000004,7\n1000000006,1000000008,7\n";
    assertThat(values(points, "pca", "--k=1"))
        .containsExactly(new double[] {0.6, 0.8, 0}, within(1e-9));
    assertThat(run("kmeans", "--k=4", "--input=" + folder.resolve("in.csv"))).isEqualTo(1);
    assertThat(values(points + "0,0,7\n", "kmeans", "--k=2"))
        .containsExactly(new double[] {0, 0, 7, 1e9 + 3, 1e9 + 4, 7}, within(1e-6));
  }

  @Test
  void logisticWritesItsWeightsAndThenTheIntercept() throws IOException {
    // Column b is constant, so its weight is 0 and is left out.
    double[] weights = values("label,a,b\n0,1,5\n0,2,5\n1,3,5\n1,4,5\n", "logistic");
    assertThat(weights).hasSize(2);
    assertThat(weights[0]).isPositive();
    assertThat(-weights[1] / weights[0]).as("the boundary").isCloseTo(2.5, within(1e-4));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"kmeans --k=1", "pca --iterations=5", "pca --decimal=x", "pca --escape=ab"})
  void aBadOptionIsAUsageError(String command) {
    assertThat(run(command.split(" "))).isEqualTo(2);
  }

  @Test
  void anOutputIsNeverOverwritten() throws IOException {
    Path file = folder.resolve("filter");
    assertThat(run("bloom", "--output", file.toString())).isZero();
    assertThat(run("bloom", "--rate=0.5", "--output", file.toString())).isEqualTo(1);
    try (InputStream in = Files.newInputStream(file)) {
      assertThat(org.apache.spark.util.sketch.BloomFilter.readFrom(in))
          .matches(filter -> filter.mightContain("user-99999") && filter.expectedFpp() < 0.02);
    }
    assertThat(run("bloom", "--rate=2")).isEqualTo(2);
  }
}
