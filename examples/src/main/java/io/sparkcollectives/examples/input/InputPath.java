package io.sparkcollectives.examples.input;

import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.spark.sql.catalyst.catalog.ExternalCatalogUtils;

/** The files that {@code --input} names. It is a glob only if no file or folder has that name. */
final class InputPath {
  final Path path;
  final Configuration conf;

  /** The options with which Spark's own readers find the same files. */
  final Map<String, String> readerOptions = new HashMap<>();

  /** Each file's path, with the columns and values of folders such as {@code year=2020} in it. */
  final Map<String, Map<String, String>> files = new LinkedHashMap<>();

  InputPath(String input, Configuration conf) throws IOException {
    this.conf = conf;
    // Hadoop would take all that comes before a colon for a scheme.
    Path given = input.matches("\\w[\\w+.-]*:/.*") ? new Path(input) : new Path(null, null, input);
    FileSystem system = given.getFileSystem(conf);
    this.path = system.makeQualified(given);
    if (system.exists(path)) {
      readerOptions.put("__globPaths__", "false");
      addFiles(system, system.getFileStatus(path), Map.of());
    } else if (input.matches(".*[*?\\[{].*")) {
      for (FileStatus match :
          Objects.requireNonNullElse(system.globStatus(path), new FileStatus[0])) {
        addFiles(system, match, Map.of());
      }
    }
    if (files.isEmpty()) {
      throw new BadInputException("--input is '%s', where there is no file.", input);
    }
    if (files.keySet().stream().anyMatch(name -> name.matches(".*/[^/]*:[^/]*"))) {
      // Hadoop cannot name the checksum of a file with a colon in its name, so read without them.
      readerOptions.put("fs.file.impl", RawLocalFileSystem.class.getName());
      readerOptions.put("fs.file.impl.disable.cache", "true");
      readerOptions.forEach(conf::set);
    }
  }

  /** Adds files in the order of their names, and skips hidden ones such as {@code _SUCCESS}. */
  private void addFiles(FileSystem system, FileStatus entry, Map<String, String> columns)
      throws IOException {
    if (!entry.isDirectory()) {
      files.put(entry.getPath().toString(), columns);
      return;
    }
    FileStatus[] children =
        system.listStatus(entry.getPath(), child -> !child.getName().matches("\\..*|_[^=]*"));
    Arrays.sort(children);
    for (FileStatus child : children) {
      Map<String, String> childColumns = new LinkedHashMap<>(columns);
      String[] parts = child.getPath().getName().split("=", 2);
      if (child.isDirectory() && parts.length == 2) {
        boolean isNull = parts[1].equals(ExternalCatalogUtils.DEFAULT_PARTITION_NAME());
        childColumns.put(
            ExternalCatalogUtils.unescapePathName(parts[0]),
            isNull ? "" : ExternalCatalogUtils.unescapePathName(parts[1]));
      }
      addFiles(system, child, childColumns);
    }
  }

  Path firstFile() {
    return new Path(files.keySet().iterator().next());
  }
}
