package io.sparkcollectives.examples.input;

import io.sparkcollectives.examples.input.InputOptions.LabelType;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.SerializableConfiguration;

/** Reads a file, a folder or a glob as Parquet, LIBSVM or CSV, whichever its content is. */
public final class InputReader {
  private InputReader() {}

  /** {@code notes} gets a sentence for each choice that the user might not expect. */
  public static SampleSet read(
      SparkSession spark, String input, InputOptions options, Consumer<String> notes)
      throws IOException {
    InputPath path = new InputPath(input, spark.sessionState().newHadoopConf());
    SampleSet samples =
        ParquetFormat.matches(path)
            ? ParquetFormat.read(spark, path, options)
            : readText(spark, path, options, notes);
    return options.labelType == LabelType.CLASS
        ? Labels.toZeroAndOne(samples, options.labelColumn(), notes)
        : samples;
  }

  private static SampleSet readText(
      SparkSession spark, InputPath path, InputOptions options, Consumer<String> notes)
      throws IOException {
    List<TextFile> files = new ArrayList<>();
    path.files.forEach((name, columns) -> files.add(new TextFile(name, columns, options)));
    Map<List<String>, String> fileByFeatures = new LinkedHashMap<>();
    boolean libSvm = false;
    for (TextFile file : files) {
      Optional<TextFormat> format = file.format(path.conf);
      format.ifPresent(found -> fileByFeatures.putIfAbsent(found.featureNames(), file.name()));
      libSvm |= format.orElse(null) instanceof LibSvmFormat;
      if (fileByFeatures.size() > 1) {
        throw new BadInputException(
            "%s have different columns; expected the same, in the same order.",
            String.join(" and ", fileByFeatures.values()));
      }
    }
    SerializableConfiguration conf = new SerializableConfiguration(path.conf);
    SampleSet samples =
        SampleSet.load(
            new JavaSparkContext(spark.sparkContext())
                .parallelize(files, files.size())
                .flatMap(file -> file.samples(conf.value()).iterator()));
    return libSvm ? LibSvmFormat.toZeroBased(samples, notes) : samples;
  }
}
