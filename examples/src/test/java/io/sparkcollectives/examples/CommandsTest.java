package io.sparkcollectives.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import picocli.CommandLine;

/** Each job on its built-in data, from the command line to the files. */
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
