package io.sparkcollectives.examples.input;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.SerializableConfiguration;

/**
 * Reads a file or a folder, and finds out from its content whether it is Parquet, LIBSVM or CSV.
 */
public final class InputFiles {
  private InputFiles() {}

  public static Samples read(SparkSession spark, String location, Wanted wanted)
      throws IOException {
    Configuration conf = spark.sessionState().newHadoopConf();
    Path path = new Path(location);
    FileSystem system = path.getFileSystem(conf);
    List<String> files = new ArrayList<>();
    for (FileStatus match :
        Objects.requireNonNullElse(system.globStatus(path), new FileStatus[0])) {
      list(system, match, files);
    }
    if (files.isEmpty()) {
      throw new IllegalArgumentException("--input is '" + location + "', where there is no file.");
    }
    try (InputStream in = system.open(new Path(files.get(0)))) {
      if (new String(in.readNBytes(4), StandardCharsets.US_ASCII).equals("PAR1")) {
        return ParquetFiles.read(spark, location, wanted);
      }
    }
    checkHeaders(files, wanted, conf);
    SerializableConfiguration shared = new SerializableConfiguration(conf);
    return Samples.checked(
        new JavaSparkContext(spark.sparkContext())
            .parallelize(files, files.size())
            .flatMap(
                name -> {
                  TextFile file = new TextFile(name, shared.value());
                  TaskContext.get()
                      .addTaskCompletionListener(
                          (org.apache.spark.util.TaskCompletionListener)
                              task -> org.apache.hadoop.io.IOUtils.closeStream(file));
                  return file.format(wanted).map(file::items).orElse(Collections.emptyIterator());
                }));
  }

  /** In the order of their names, without Spark's and the system's hidden files. */
  private static void list(FileSystem system, FileStatus entry, List<String> files)
      throws IOException {
    if (!entry.isDirectory()) {
      files.add(entry.getPath().toString());
      return;
    }
    FileStatus[] children =
        system.listStatus(entry.getPath(), child -> !child.getName().matches("\\..*|_[^=]*"));
    Arrays.sort(children);
    for (FileStatus child : children) {
      list(system, child, files);
    }
  }

  private static void checkHeaders(List<String> files, Wanted wanted, Configuration conf)
      throws IOException {
    Map<List<String>, String> headers = new LinkedHashMap<>();
    for (String name : files) {
      try (TextFile file = new TextFile(name, conf)) {
        file.format(wanted).ifPresent(format -> headers.putIfAbsent(format.features(), name));
      }
      if (headers.size() > 1) {
        throw new IllegalArgumentException(
            String.join(" and ", headers.values())
                + " have different columns; expected the same, in the same order.");
      }
    }
  }
}
