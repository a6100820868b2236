package io.sparkcollectives.ml.internal.mllib;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.internal.rows.Frames;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.function.Function;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.ml.util.MLWriter;

/**
 * Saves one of our estimators as MLlib's class. If a validator is saving the estimator, this also
 * removes {@code ranks} from the validator's grid, because MLlib cannot load a param that it lacks.
 */
public final class MllibWriter extends MLWriter {
  /** The name of the one param that MLlib's estimators lack. */
  public static final String RANKS = "ranks";

  private final MLWritable converted;
  private final String uid;

  public <E extends Params & MLWritable> MllibWriter(
      Params ours, Function<String, E> mllibConstructor) {
    this.converted = MllibParams.convert(ours, mllibConstructor);
    this.uid = ours.uid();
  }

  @Override
  public void saveImpl(String path) {
    MLWriter writer = converted.write();
    writer.session(sparkSession());
    writer.saveImpl(path);
    try {
      // A validator's "metadata" lies beside its "estimator" folder, which may hold a pipeline.
      for (Path folder = new Path(path); folder != null; folder = folder.getParent()) {
        if (folder.getName().equals("estimator")) {
          dropRanks(new Path(folder.getParent(), "metadata"));
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void dropRanks(Path metadata) throws IOException {
    FileSystem files = metadata.getFileSystem(Frames.hadoopConf(sparkSession()));
    if (!files.exists(metadata)) {
      return;
    }
    ObjectMapper json = new ObjectMapper();
    for (FileStatus part :
        files.listStatus(metadata, file -> file.getName().matches("part-[^.]*(\\.txt)?"))) {
      JsonNode saved;
      try (InputStream in = files.open(part.getPath())) {
        saved = json.readTree(in);
      }
      if (dropRanks(saved.path("paramMap").path("estimatorParamMaps"))) {
        try (OutputStream out = files.create(part.getPath(), true)) {
          json.writeValue(out, saved);
        }
      }
    }
  }

  /** Returns whether the grid had the param. */
  private boolean dropRanks(JsonNode grid) {
    boolean found = false;
    for (JsonNode settings : grid) {
      for (Iterator<JsonNode> params = settings.elements(); params.hasNext(); ) {
        JsonNode param = params.next();
        if (param.path("parent").asText().equals(uid)
            && param.path("name").asText().equals(RANKS)) {
          params.remove();
          found = true;
        }
      }
    }
    return found;
  }
}
