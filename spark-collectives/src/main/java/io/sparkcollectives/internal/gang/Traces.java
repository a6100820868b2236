package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.rendezvous.Peer;
import io.sparkcollectives.internal.rendezvous.Report;
import io.sparkcollectives.internal.rendezvous.TraceFile;
import io.sparkcollectives.internal.settings.Settings;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.fs.FileSystem;
import org.apache.spark.SparkContext;

/** The folder for a gang's timelines: on the driver's disk, or on any Hadoop file system. */
record Traces(FileSystem files, org.apache.hadoop.fs.Path folder) {
  /** Makes the folder if need be, so that a bad one is found before the gang runs. */
  static Optional<Traces> of(Settings settings, SparkContext context) {
    String name = settings.get(Settings.TRACE);
    if (name.isEmpty()) {
      return Optional.empty();
    }
    try {
      org.apache.hadoop.fs.Path folder =
          TraceFile.isUri(name)
              ? new org.apache.hadoop.fs.Path(name)
              : new org.apache.hadoop.fs.Path(Path.of(name).toUri());
      FileSystem files = folder.getFileSystem(context.hadoopConfiguration());
      if (!files.mkdirs(folder)) {
        throw new IOException("it cannot be made");
      }
      // Without the files of checksums that Hadoop would put beside local ones.
      return Optional.of(
          new Traces(
              files instanceof org.apache.hadoop.fs.LocalFileSystem local ? local.getRaw() : files,
              folder));
    } catch (IOException | IllegalArgumentException e) {
      throw TraceFile.badFolder(name, e);
    }
  }

  void write(String name, List<Peer> peers, List<Report> reports) {
    org.apache.hadoop.fs.Path file = new org.apache.hadoop.fs.Path(folder, name);
    TraceFile.write(file.toString(), () -> files.create(file), peers, reports);
  }
}
