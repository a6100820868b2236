package io.sparkcollectives.cluster;

import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Ways to upset a job from inside its tasks. */
final class Disturbances {
  private Disturbances() {}

  /** A flag that only one caller can take, in whichever JVM it runs. */
  record Once(String file) implements Serializable {
    static Once create() throws IOException {
      Path folder = Files.createTempDirectory(Sparks.ROOT.resolve("tests/cluster/target"), "once");
      return new Once(folder.resolve("taken").toString());
    }

    boolean take() throws IOException {
      return new File(file).createNewFile();
    }

    boolean wasTaken() {
      return new File(file).exists();
    }
  }

  /** A shuffle gives its rows in any order; this makes sure that a rerun sees another. */
  static <T> Iterator<T> reordered(Iterator<T> items) {
    List<T> all = new ArrayList<>();
    items.forEachRemaining(all::add);
    Collections.shuffle(all);
    return all.iterator();
  }

  static Dataset<Row> reordered(Dataset<Row> rows) {
    return rows.mapPartitions(
        (MapPartitionsFunction<Row, Row>) Disturbances::reordered, rows.encoder());
  }

  /** Deletes this JVM's shuffle files, without telling Spark. */
  static void deleteShuffleFiles() throws IOException {
    for (File folder : SparkEnv.get().blockManager().diskBlockManager().localDirs()) {
      try (Stream<Path> files = Files.walk(folder.toPath())) {
        files
            .map(Path::toFile)
            .filter(file -> file.getName().startsWith("shuffle_"))
            .forEach(File::delete);
      }
    }
  }
}
