package io.sparkcollectives.mc2.internal.safetensors;

import io.sparkcollectives.internal.rows.Frames;
import java.io.File;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkFiles;

/** Where Spark keeps the files that were sent with {@code --files} or {@code addFile}. */
final class SentFiles {
  /** The files that YARN sends itself, by name. Spark's driver has no copy of them. */
  private final Map<String, Path> throughYarn = new HashMap<>();

  SentFiles(SparkConf conf) {
    boolean inContainer = conf.get("spark.submit.deployMode", "client").equals("cluster");
    for (String entry : conf.get("spark.yarn.dist.files", "").split(",", -1)) {
      if (!entry.isBlank() && conf.get("spark.master").equals("yarn")) {
        URI uri = Frames.resolveFile(entry.trim());
        Path source = new Path(uri.getScheme(), uri.getAuthority(), uri.getPath());
        String name = Objects.requireNonNullElse(uri.getFragment(), source.getName());
        if ("local".equals(uri.getScheme())) {
          throughYarn.put(name, local(new File(uri.getPath())));
        } else {
          throughYarn.put(name, inContainer ? local(new File(name)) : source);
        }
      }
    }
  }

  /** Where the driver can read the file that executors have under this name. */
  Optional<Path> onDriver(String name) {
    return Optional.ofNullable(throughYarn.get(name)).or(() -> copies(name).stream().findFirst());
  }

  /** The name that executors have for a sent file. YARN renames it if given {@code path#name}. */
  String nameOf(Path path) {
    return throughYarn.entrySet().stream()
        .filter(entry -> entry.getValue().equals(path))
        .map(Map.Entry::getKey)
        .findFirst()
        .orElse(path.getName());
  }

  /** This JVM's copies of a sent file. Spark 4 may keep one for each session too. */
  static List<Path> copies(String name) {
    return Stream.of(new File(SparkFiles.get(name)), new File(SparkFiles.getRootDirectory(), name))
        .distinct()
        .filter(File::isFile)
        .map(SentFiles::local)
        .toList();
  }

  private static Path local(File file) {
    return new Path(file.getAbsoluteFile().toURI());
  }
}
