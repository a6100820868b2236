package io.sparkcollectives.mc2.internal.checkpoint;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Storage;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.util.Checks;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkFiles;

/** The tensors of one safetensors file or of several shards, on any Hadoop file system. */
public final class Checkpoint {
  private static final String INDEX = "model.safetensors.index.json";

  private Checkpoint() {}

  /** Reads the headers of a file, of the shards that an index names, or of those in a folder. */
  public static List<StoredTensor> list(String location, Configuration conf) {
    try {
      Path path = new Path(location);
      FileSystem files = path.getFileSystem(conf);
      require(
          files.exists(path),
          "path is '%s', which does not exist; expected a safetensors file, its index or its folder.",
          location);
      Map<String, StoredTensor> tensors = new LinkedHashMap<>();
      for (Path shard : shards(files, files.makeQualified(path))) {
        try (InputStream in = files.open(shard)) {
          for (StoredTensor tensor :
              Safetensors.readHeader(shard.toString(), files.getFileStatus(shard).getLen(), in)) {
            StoredTensor other = tensors.put(tensor.name(), tensor);
            if (other != null) {
              throw Checks.badArgument(
                  "Tensor '%s' is in both %s and %s; expected it once. Give the path of one file.",
                  tensor.name(), other.file(), shard);
            }
          }
        }
      }
      return List.copyOf(tensors.values());
    } catch (IOException e) {
      throw new IllegalArgumentException(
          "Cannot read the checkpoint '" + location + "': " + e.getMessage(), e);
    }
  }

  private static List<Path> shards(FileSystem files, Path path) throws IOException {
    if (!files.getFileStatus(path).isDirectory()) {
      return path.getName().endsWith(".json") ? indexed(files, path) : List.of(path);
    }
    if (files.exists(new Path(path, INDEX))) {
      return indexed(files, new Path(path, INDEX));
    }
    List<Path> found =
        Stream.of(files.listStatus(path, each -> each.getName().endsWith(".safetensors")))
            .map(FileStatus::getPath)
            .sorted()
            .toList();
    require(
        !found.isEmpty(), "The folder %s has no .safetensors file; expected one or more.", path);
    return found;
  }

  private static List<Path> indexed(FileSystem files, Path index) throws IOException {
    try (InputStream in = files.open(index)) {
      Set<String> names = new TreeSet<>();
      Safetensors.JSON.readTree(in).path("weight_map").forEach(name -> names.add(name.asText()));
      require(
          !names.isEmpty(),
          "%s has no weight_map; expected the index of a sharded checkpoint.",
          index);
      return names.stream().map(name -> new Path(index.getParent(), name)).toList();
    }
  }

  /** Rows {@code from} to {@code to} of a matrix. */
  public static Tensor readRows(StoredTensor tensor, int from, int to, Configuration conf)
      throws IOException {
    long columns = tensor.shape()[1];
    long rowBytes = columns * tensor.type().bytes();
    StoredTensor rows =
        new StoredTensor(
            tensor.file(),
            tensor.name(),
            tensor.dtype(),
            new long[] {to - from, columns},
            tensor.start() + from * rowBytes,
            (to - from) * rowBytes);
    return readColumns(rows, 0, (int) columns, conf);
  }

  /** Columns {@code from} to {@code to} of a matrix, or of a vector taken as one row. */
  public static Tensor readColumns(StoredTensor tensor, int from, int to, Configuration conf)
      throws IOException {
    ElementType type = tensor.type();
    int rows = tensor.shape().length == 1 ? 1 : (int) tensor.shape()[0];
    long rowBytes = tensor.shape()[tensor.shape().length - 1] * type.bytes();
    Tensor block = Tensor.zeros(type, rows, to - from);
    byte[] bytes = new byte[Math.multiplyExact(to - from, type.bytes())];
    Span row = Storage.view(type, ByteBuffer.wrap(bytes)).whole();
    try (FSDataInputStream in = open(new Path(tensor.file()), conf)) {
      for (int r = 0; r < rows && bytes.length > 0; r++) {
        in.seek(tensor.start() + r * rowBytes + (long) from * type.bytes());
        in.readFully(bytes);
        row.copyTo(0, Tensors.span(block), r * row.count(), row.count());
      }
    }
    return block;
  }

  /** A file that is local to the driver may have been sent along with {@code --files}. */
  private static FSDataInputStream open(Path path, Configuration conf) throws IOException {
    FileSystem files = path.getFileSystem(conf);
    if (!"file".equals(path.toUri().getScheme()) || files.exists(path)) {
      return files.open(path);
    }
    Path sent = new Path(SparkFiles.get(path.getName()));
    if (!files.exists(sent)) {
      throw new FileNotFoundException(
          path
              + " is not on this executor. Put it on a shared file system, or send it with --files.");
    }
    return files.open(sent);
  }
}
