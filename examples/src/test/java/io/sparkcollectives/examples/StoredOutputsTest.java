package io.sparkcollectives.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.util.sketch.BloomFilter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

/** Today's jobs write what those of release 0.1.0 wrote, so that one reader serves for both. */
class StoredOutputsTest {
  private static final Path RELEASED = Path.of("src/test/resources/stored/0.1.0");
  private static final Path INPUT = RELEASED.resolve("input.csv");

  @TempDir Path folder;

  private Path run(String command) {
    Path output = folder.resolve(command.split(" ", 2)[0]);
    String[] arguments =
        Stream.concat(
                Stream.of(command.split(" ")), Stream.of("--input=" + INPUT, "--output=" + output))
            .toArray(String[]::new);
    assertThat(new CommandLine(new Examples()).execute(arguments)).isZero();
    return output;
  }

  /** The header that every part has, and then all rows, sorted. */
  private static List<String> table(Path output) throws IOException {
    assertThat(output.resolve("_SUCCESS")).exists();
    List<String> headers = new ArrayList<>();
    List<String> rows = new ArrayList<>();
    try (Stream<Path> files = Files.list(output)) {
      for (Path part : files.filter(file -> file.toString().endsWith(".csv")).toList()) {
        List<String> lines = Files.readAllLines(part);
        headers.add(lines.get(0));
        rows.addAll(lines.subList(1, lines.size()));
      }
    }
    return Stream.concat(headers.stream().distinct(), rows.stream().sorted()).toList();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "logistic --ranks=2",
        "kmeans --ranks=1 --k=2",
        "pca --ranks=2 --k=2",
        "split --ranks=2"
      })
  void tablesHaveTheSameColumnsAndRows(String command) throws IOException {
    Path output = run(command);
    List<String> written = table(output);
    List<String> released = table(RELEASED.resolve(output.getFileName()));
    assertThat(written).hasSameSizeAs(released).hasSizeGreaterThan(1).startsWith(released.get(0));
    for (int row = 1; row < released.size(); row++) {
      String[] cells = written.get(row).split(",", -1);
      String[] expected = released.get(row).split(",", -1);
      assertThat(cells).hasSameSizeAs(expected);
      for (int i = 0; i < cells.length; i++) {
        if (expected[i].contains(".")) {
          assertThat(Double.parseDouble(cells[i]))
              .isCloseTo(Double.parseDouble(expected[i]), within(1e-4));
        } else {
          assertThat(cells[i]).isEqualTo(expected[i]);
        }
      }
    }
  }

  @Test
  void aBloomFilterHasTheSameBytesAndHoldsEveryKey() throws IOException {
    Path released = RELEASED.resolve("bloom");
    assertThat(run("bloom --ranks=2 --column=a")).hasSameBinaryContentAs(released);
    try (InputStream in = Files.newInputStream(released)) {
      BloomFilter filter = BloomFilter.readFrom(in);
      assertThat(Files.readAllLines(INPUT).stream().skip(1).map(line -> line.split(",", -1)[1]))
          .hasSize(16)
          .allMatch(filter::mightContainString);
    }
  }
}
