package io.sparkcollectives.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.examples.input.InputReader;
import io.sparkcollectives.examples.input.SampleSet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

/** Files as other programs save them, read with the options of the command line. */
class SavedFilesTest extends EmbeddedSparkTestBase {
  private static final Path INPUTS = Path.of("src/test/resources/inputs");

  private final List<String> notes = new ArrayList<>();

  private SampleSet read(Path file, String command) throws IOException {
    String[] arguments =
        Stream.of(command.split(" "))
            .map(word -> word.replace("SPACE", " "))
            .toArray(String[]::new);
    JobCommand job =
        (JobCommand)
            new CommandLine(new Examples())
                .parseArgs(arguments)
                .subcommand()
                .commandSpec()
                .userObject();
    return InputReader.read(spark, file.toString(), job.inputOptions, notes::add);
  }

  /** Returns each row's label and features, or its key. */
  private List<String> rows(Path file, String command) throws IOException {
    SampleSet samples = read(file, command);
    return samples.rows().collect().stream()
        .map(
            row ->
                row.key().isEmpty()
                    ? (int) row.label() + Arrays.toString(row.toVector(samples.width()).toArray())
                    : row.key())
        .toList();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "headerless-text.csv    | kmeans --no-header --ignore 3  | 5 | 0[1.0, 2.0]",
        "headerless-numbers.csv | logistic --no-header --label 4 | 4 | 1[6.0, 0.0, 33.5]",
        "target.csv             | kmeans --label target          | 4 | 0[1.0, 1.0]",
        "spaces.txt             | kmeans --delimiter SPACE       | 4 | 0[120.0, 340.0]",
        "spark-by-year          | logistic                       | 8 | 0[1.5, 1.0E-5, 2021.0]",
        "spark-by-year          | split --label year             | 8 | 2021[1.5, 1.0E-5, 0.0]",
        "numpy-default.txt      | pca --no-header                | 6 | 0[1.5, 4.0, 0.0]",
        "sklearn-default.svm    | logistic                       | 6 | 1[3.5, 2.0]",
        "one-two.svm            | logistic                       | 4 | 1[1.5]",
        "pandas-dummies.csv     | logistic                       | 6 | 0[1.5, 4.0, 1.0, 0.0]",
        "pandas-shuffled.parquet| logistic                       | 6 | 1[3.5, 2.0]",
        "time-minutes.csv       | logistic --ignore time         | 6 | 1[3.5, 2.0]",
        "newline.csv            | logistic --ignore note         | 6 | 0[2.5, 1.0]"
      })
  void tables(String file, String command, int count, String row) throws IOException {
    assertThat(rows(INPUTS.resolve(file), command)).hasSize(count).contains(row);
  }

  @Test
  void keys() throws IOException {
    assertThat(rows(INPUTS.resolve("keys-spaces.csv"), "bloom --column key"))
        .containsExactly(" padded", "trailing ", "plain");
    assertThat(rows(INPUTS.resolve("key-is-header.csv"), "bloom --column word"))
        .containsExactly("hello", "word", "world");
    assertThat(rows(INPUTS.resolve("keys-1252.csv"), "bloom --column name --encoding windows-1252"))
        .containsExactly("Müller", "Möller", "Renée");
    assertThat(rows(INPUTS.resolve("spark-quotes"), "bloom --column name"))
        .containsExactly("the \"big\" one", "a, \"b\", c", "plain");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "headerless-text.csv    | kmeans --ignore red   | line 1: it looks like data, so the file has no header; expected --no-header",
        "headerless-numbers.csv | logistic --label 1    | no header; expected --no-header",
        "numpy-default.txt      | pca                   | no header; expected --no-header",
        "target.csv             | kmeans --label targt  | one of [a, b, target]",
        "spaces.txt             | kmeans                | may be one number or several; expected --delimiter",
        "three-classes.csv      | logistic              | holds [-1, 0, 1]; expected two classes",
        "keys-1252.csv          | bloom --column name   | line 2: column 'name' holds 'M?ller'; expected a key. The '?' is not UTF-8; name the file's encoding with --encoding"
      })
  void refusals(String file, String command, String message) {
    assertThatThrownBy(() -> read(INPUTS.resolve(file), command))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }

  @Test
  void aNoteSaysWhichClassIsWhich(@TempDir Path folder) throws IOException {
    read(INPUTS.resolve("one-two.svm"), "logistic");
    assertThat(
            rows(Files.writeString(folder.resolve("cells.csv"), "label,x\nM,1\nB,2\n"), "logistic"))
        .containsExactly("1[1.0]", "0[2.0]");
    assertThat(notes)
        .containsExactly(
            "Class 1 is '2', and class 0 is '1'.", "Class 1 is 'M', and class 0 is 'B'.");
  }

  @ParameterizedTest
  @ValueSource(strings = {"export [final]", "run 09:30", "a:b", "{x}*"})
  void aFileNameIsNotTakenForAGlobOrAScheme(String name, @TempDir Path folder) throws IOException {
    Files.writeString(folder.resolve("export f"), "a\n1\n");
    for (String file : List.of("pandas-dummies.csv", "pandas-shuffled.parquet")) {
      Path copy =
          Files.copy(
              INPUTS.resolve(file), folder.resolve(name), StandardCopyOption.REPLACE_EXISTING);
      assertThat(rows(copy, "logistic")).isEqualTo(rows(INPUTS.resolve(file), "logistic"));
    }
  }

  @Test
  void aGlobIsStillAGlob() throws IOException {
    assertThat(rows(INPUTS.resolve("spark-by-year/*/part-00000.csv"), "kmeans"))
        .contains("0[0.0, 0.0]", "0[1.5, 1.0E-5]");
  }

  @Test
  void aHeaderOfNumbersNeedsTheOptionUnlessTheyAreYears(@TempDir Path folder) throws IOException {
    assertThat(
            rows(Files.writeString(folder.resolve("bands.csv"), "450,520\n1,2\n"), "pca --header"))
        .containsExactly("0[1.0, 2.0]");
    assertThat(
            rows(
                Files.writeString(folder.resolve("years.csv"), "id,2019,2020\nx,1,2\n"),
                "pca --ignore id"))
        .containsExactly("0[1.0, 2.0]");
  }

  @Test
  void aLateEscapeNamesItsOption(@TempDir Path folder) throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("keys.csv"), "label\n" + "x\n".repeat(1500) + "\"a \\\"b\\\" c\"\n");
    assertThatThrownBy(() -> read(file, "bloom")).hasMessageContainingAll("line 1502", "--escape");
    assertThat(rows(file, "bloom --escape \\")).endsWith("a \"b\" c");
  }
}
