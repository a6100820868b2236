package io.sparkcollectives.mc2.internal.checkpoint;

import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;

/** Hadoop paths for the names that people give their files, which may hold any character. */
final class Locations {
  private Locations() {}

  /** Hadoop's .crc files are left out, because their names cannot hold a colon. */
  static FileSystem fileSystem(Path path, Configuration conf) throws IOException {
    FileSystem files = path.getFileSystem(conf);
    return files instanceof LocalFileSystem local ? local.getRaw() : files;
  }

  static boolean exists(Path path, Configuration conf) throws IOException {
    return fileSystem(path, conf).exists(path);
  }

  static boolean isLocal(Path path) {
    return "file".equals(path.toUri().getScheme());
  }

  static Path child(Path folder, String name) {
    return new Path(folder, new Path(null, null, name));
  }

  /** The qualified path, if it exists as written or with its %-escapes decoded. */
  static Optional<Path> find(String location, Configuration conf) throws IOException {
    for (Path reading : readings(location)) {
      FileSystem files = fileSystem(reading, conf);
      // HDFS throws for a name with a colon, which cannot exist there.
      boolean possible =
          !reading.toUri().getPath().contains(":") || !"hdfs".equals(files.getUri().getScheme());
      if (possible && files.exists(reading)) {
        return Optional.of(files.makeQualified(reading));
      }
    }
    return Optional.empty();
  }

  private static List<Path> readings(String location) {
    if (!location.matches("(?s)(\\p{Alpha}[\\p{Alnum}+.-]*:|/)/.*")) {
      return List.of(new Path(null, null, location));
    }
    List<Path> readings = new ArrayList<>(List.of(new Path(location)));
    try {
      URI uri = new URI(location);
      if (location.contains("%") && uri.getFragment() == null && uri.getQuery() == null) {
        readings.add(new Path(uri));
      }
    } catch (URISyntaxException ignored) {
      // Hadoop's paths need no escapes, so it can only be meant as written.
    }
    return readings;
  }
}
