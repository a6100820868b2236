package io.sparkcollectives.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.examples.input.InputOptions;
import io.sparkcollectives.examples.input.InputOptions.LabelType;
import io.sparkcollectives.examples.input.InputReader;
import io.sparkcollectives.examples.input.Sample;
import io.sparkcollectives.examples.input.SampleSet;
import java.io.EOFException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.zip.GZIPOutputStream;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

class InputTest extends EmbeddedSparkTestBase {
  private static final InputOptions LABELLED = options(LabelType.CLASS);
  private static final List<List<Double>> CLEAN =
      List.of(List.of(1.0, 1.5, 0.0), List.of(0.0, -2.0, 1200.25));
  @TempDir Path folder;

  private static InputOptions options(LabelType labelType, String... arguments) {
    return CommandLine.populateCommand(new InputOptions(labelType), arguments);
  }

  private static List<List<Double>> read(Path path, InputOptions options) throws IOException {
    SampleSet samples = InputReader.read(spark, path.toString(), options, note -> {});
    return samples.rows().collect().stream()
        .map(
            row ->
                DoubleStream.concat(
                        DoubleStream.of(row.label()),
                        DoubleStream.of(row.toVector(samples.width()).toArray()))
                    .boxed()
                    .toList())
        .toList();
  }

  private Path file(String text) throws IOException {
    return Files.writeString(folder.resolve("data.txt"), text);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "label,a,b\n1,1.5,0\n0,-2,1200.25",
        "\ufeffLABEL;A;B\r\n1;1,5;0\r\n0;-2;1.200,25\r\n",
        "Results, March\n\nLabel\ta\tb\n\n1\t1,5\t0\n\t\t\n0\t-2\t1200,25\n\n",
        "sep=;\nThe label; and more\n;;\na;label;b;\n1.5;true;0;\n-2;FALSE;1.20025e3;\n",
        "\"label\", \"a\", \"b\"\r\"1\", \"1,5\", \"0\"\r\"-1\", \"-2\", \"1200,25\"\r",
        "label  a     b\n    1  1.5   0\n    0   -2   1200.25\n",
        "Unnamed: 0,label,a,b\r\n0,1,1.5,0\n1,0,-2,1200.25\r\nUnnamed: 0,label,a,b\n",
        ",label,a,b\n0,1,1.5,0\n1,0,-2,\"1,200.25\"\n",
        "\ufeff# two rows\r\n+1 1:1.5\r\n\r\n-1 qid:3 2:1200.25 1:-2 # last\r\n"
      })
  void filesAsPeopleSaveThem(String text) throws IOException {
    assertThat(read(file(text), LABELLED)).isEqualTo(CLEAN);
  }

  @Test
  void aFolderOfCompressedAndUtf16Files() throws IOException {
    try (OutputStream out =
        new GZIPOutputStream(Files.newOutputStream(folder.resolve("1.csv.gz")))) {
      out.write("label,id,a,b\n1,x,1.5,0\n".getBytes(StandardCharsets.UTF_8));
    }
    Files.writeString(
        folder.resolve("2.csv"), "label\tid\ta\tb\n0\ty\t-2\t1200.25\n", StandardCharsets.UTF_16);
    Files.createFile(folder.resolve("3.csv"));
    Files.writeString(folder.resolve("_SUCCESS"), "done");
    InputOptions options = options(LabelType.CLASS, "--label=label", "--ignore=ID");
    assertThat(read(folder, options)).isEqualTo(CLEAN);
    Files.writeString(folder.resolve("3.csv"), "label,id,b,a\n1,z,1,1\n");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(folder, options))
        .withMessageContaining("3.csv have different columns");
  }

  @ParameterizedTest
  @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE"})
  void aByteOrderMarkOverridesTheEncodingOption(String charset) throws IOException {
    Path file = folder.resolve("keys.csv");
    Files.writeString(file, "\ufefflabel\nRenée\n", Charset.forName(charset));
    InputOptions options = options(LabelType.KEY, "--encoding=windows-1252");
    SampleSet keys = InputReader.read(spark, file.toString(), options, note -> {});
    assertThat(keys.rows().map(Sample::key).collect()).containsExactly("Renée");
  }

  @Test
  void undecodableBytesDoNotMatterOutsideTheLabel() throws IOException {
    Path file = folder.resolve("latin.csv");
    String text = "label,city,Größe,b\n1,Köln,1.5,0\n0,Nîmes,-2,1200.25\n";
    Files.writeString(file, text, StandardCharsets.ISO_8859_1);
    assertThat(read(file, options(LabelType.CLASS, "--ignore=city"))).isEqualTo(CLEAN);
  }

  @Test
  void aTruncatedArchiveFailsAndIsNotTakenForABadQuote() throws IOException {
    Path file = folder.resolve("cut.csv.gz");
    try (OutputStream out = new GZIPOutputStream(Files.newOutputStream(file))) {
      out.write(("label,a\n" + "1,2\n0,3\n".repeat(100_000)).getBytes(StandardCharsets.UTF_8));
    }
    byte[] whole = Files.readAllBytes(file);
    Files.write(file, Arrays.copyOf(whole, whole.length / 2));
    assertThatThrownBy(() -> read(file, LABELLED)).hasRootCauseInstanceOf(EOFException.class);
  }

  @Test
  void parquetWithColumnsArraysOrVectors() throws IOException {
    Dataset<Row> table =
        spark
            .sql("SELECT * FROM VALUES (true, 1.5, 0D), (false, -2.0, 1200.25D) AS t(Label, a, b)")
            .coalesce(1);
    List<Dataset<Row>> forms =
        List.of(
            table,
            table.selectExpr("label", "array(a, b) AS x"),
            new VectorAssembler()
                .setInputCols(new String[] {"a", "b"})
                .setOutputCol("features")
                .transform(table));
    for (Dataset<Row> form : forms) {
      form.write().mode("overwrite").parquet(folder.toString());
      assertThat(read(folder, LABELLED)).isEqualTo(CLEAN);
    }
    table
        .selectExpr("label", "if(label, a, null) AS a")
        .write()
        .mode("overwrite")
        .parquet(folder.toString());
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(folder, LABELLED))
        .withMessageContaining("row 2: column 'a' holds 'null'");
    table
        .selectExpr("label", "if(label, array(a), array(a, b)) AS x")
        .write()
        .mode("overwrite")
        .parquet(folder.toString());
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(folder, LABELLED))
        .withMessageContaining("vectors of 1 and of 2 values");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "Title//label,a/1,2/0,x | line 5: column 'a' holds 'x'; expected a number, or the column in --ignore",
        "label,a/1,x/0,2/1,3 | line 2: column 'a' holds 'x'",
        "label,a,b/1,2,3/0,2 | line 3: column 'b' is empty",
        "label,a/1,2/0,2,5 | line 3: it has 3 cells; expected 2",
        "label;a/1;1,234/0;2 | line 2: column 'a' holds '1,234', which may be 1234.0 or 1.234",
        "label;a/1;1,5/0;2.5 | line 3: column 'a' holds '2.5'; expected a number with the decimal mark ','",
        "label,a/1,NaN | line 2: column 'a' holds 'NaN'",
        "label,a/2,1 | 'label' holds only [2]; expected two classes",
        "label,a/1,1/NA,1 | holds [1, NA]; expected two classes",
        "label,a/1,1/,1 | line 3: column 'label' is empty",
        "label,a/1,\"2/\"/0,x | line 4: column 'a' holds 'x'",
        "label,a/1,\"2/0,3 | line 2: a quote is not closed",
        "class,a/1,2 | line 1: there is no column 'label'; expected --label to name one of [class, a]",
        "1,2/0,3 | line 1: it looks like data, so the file has no header",
        "label,a | no rows of data",
        "1 1:2/0 x:1 | line 2: it has 'x:1'; expected index:value",
        "1 1:2 1:3 | line 1: it has index 1 twice"
      })
  void badLinesAreNamed(String text, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(file(text.replace('/', '\n')), LABELLED))
        .withMessageContaining(message);
  }

  @Test
  void theUserSettlesAnAmbiguousMark() throws IOException {
    assertThat(read(file("a;b\n1,234;2\n"), options(LabelType.UNUSED, "--decimal=,")))
        .containsExactly(List.of(0.0, 1.234, 2.0));
  }

  @Test
  void keysAreTexts() throws IOException {
    SampleSet keys =
        InputReader.read(
            spark,
            file("Our users\nname,Mail\n\"Lee, A\",a@example.org\n,007\n").toString(),
            options(LabelType.KEY, "--column=mail"),
            note -> {});
    assertThat(keys.rows().map(Sample::key).collect()).containsExactly("a@example.org", "007");
  }
}
