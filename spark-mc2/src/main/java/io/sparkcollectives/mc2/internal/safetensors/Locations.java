package io.sparkcollectives.mc2.internal.safetensors;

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

/** Makes Hadoop paths from file names that users give, which may hold any character. */
final class Locations {
  private Locations() {}

  /** The path's file system, without Hadoop's .crc files, whose names cannot hold a colon. */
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

  /** Returns the qualified path, if it exists as written or with its %-escapes decoded. */
  static Optional<Path> find(String location, Configuration conf) throws IOException {
    for (Path candidate : candidates(location)) {
      FileSystem files = fileSystem(candidate, conf);
      // HDFS throws for a name with a colon, which cannot exist there.
      boolean possible =
          !candidate.toUri().getPath().contains(":") || !"hdfs".equals(files.getUri().getScheme());
      if (possible && files.exists(candidate)) {
        return Optional.of(files.makeQualified(candidate));
      }
    }
    return Optional.empty();
  }

  private static List<Path> candidates(String location) {
    if (!location.matches("(?s)(\\p{Alpha}[\\p{Alnum}+.-]*:|/)/.*")) {
      return List.of(new Path(null, null, location));
    }
    List<Path> candidates = new ArrayList<>(List.of(new Path(location)));
    try {
      URI uri = new URI(location);
      if (location.contains("%") && uri.getFragment() == null && uri.getQuery() == null) {
        candidates.add(new Path(uri));
      }
    } catch (URISyntaxException ignored) {
      // The location is no URI, so it can only be meant as written.
    }
    return candidates;
  }
}
