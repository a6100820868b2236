package io.sparkcollectives.ml.internal.fit;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.internal.rows.Frames;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Iterator;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.ml.util.MLWriter;

/**
 * Saves an estimator of MLlib's in place of ours. If a validator is saving it, this also takes
 * {@code ranks} out of the validator's grid, which MLlib could not load with a param that it lacks.
 */
public final class StockWriter extends MLWriter {
  private final MLWritable stock;
  private final String uid;

  public <E extends Params & MLWritable> StockWriter(E stock) {
    this.stock = stock;
    this.uid = stock.uid();
  }

  @Override
  public void saveImpl(String path) {
    MLWriter writer = stock.write();
    writer.session(sparkSession());
    writer.saveImpl(path);
    try {
      // A validator writes its metadata, and then its estimator, perhaps a pipeline, beside that.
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

  /** Gives whether the grid had the param. */
  private boolean dropRanks(JsonNode grid) {
    boolean found = false;
    for (JsonNode settings : grid) {
      for (Iterator<JsonNode> params = settings.elements(); params.hasNext(); ) {
        JsonNode param = params.next();
        if (param.path("parent").asText().equals(uid)
            && param.path("name").asText().equals(Stock.RANKS)) {
          params.remove();
          found = true;
        }
      }
    }
    return found;
  }
}
