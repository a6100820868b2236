package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.diagnosis.TraceFile;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankReport;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.settings.Folder;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkContext;

/** The folder for a gang's timelines: on the driver's disk, or on any Hadoop file system. */
record TraceFolder(FileSystem files, Path folder) {
  /** Makes the folder if need be, so that a bad one is found before the gang runs. */
  static Optional<TraceFolder> of(Settings settings, SparkContext context) {
    Folder given = settings.get(CoreSettings.TRACE).orElse(null);
    if (given == null) {
      return Optional.empty();
    }
    try {
      Path folder =
          given.isUri() ? new Path(given.name()) : new Path(given.createLocally().toUri());
      FileSystem files = folder.getFileSystem(context.hadoopConfiguration());
      if (!files.mkdirs(folder)) {
        throw new IOException("it cannot be made");
      }
      // The raw file system writes no checksum files beside the traces.
      return Optional.of(
          new TraceFolder(files instanceof LocalFileSystem local ? local.getRaw() : files, folder));
    } catch (IOException | IllegalArgumentException e) {
      throw given.unusable(CoreSettings.TRACE, e);
    }
  }

  void write(String name, List<Peer> peers, List<RankReport> reports) {
    Path file = new Path(folder, name);
    TraceFile.write(file.toString(), () -> files.create(file), peers, reports);
  }
}
