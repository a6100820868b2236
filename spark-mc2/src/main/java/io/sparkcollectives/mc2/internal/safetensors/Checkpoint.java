package io.sparkcollectives.mc2.internal.safetensors;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.util.Checks;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;

/** The driver's view of one safetensors file or of several shards, on any Hadoop file system. */
public final class Checkpoint {
  /** Sorts names by length first, so that "layers.2" comes before "layers.10". */
  public static final Comparator<String> NUMERIC_ORDER =
      Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder());

  private static final String SINGLE = "model.safetensors";
  private static final String INDEX = SINGLE + ".index.json";

  private record FileHeader(FileStatus status, long end, long checksum) {}

  private final String location;
  private final Configuration conf;
  private final SentFiles sent;
  private final Path path;
  private final Path folder;

  /** Whether the path names a sent file. Its shards and config.json are then sent files too. */
  private final boolean namesSentFile;

  private final Map<String, FileHeader> headers = new HashMap<>();
  private final Map<String, StoredTensor> tensors = new LinkedHashMap<>();

  /** The shard of each tensor's name, from the index file. */
  private final Map<String, String> index = new TreeMap<>();

  /**
   * Reads the headers of a file, of the shards that an index names, or of those in a folder. Of an
   * index's shards, only those with a wanted tensor need to be there.
   */
  public static Checkpoint open(SparkSession spark, String location, Predicate<String> wanted) {
    try {
      Checkpoint checkpoint = new Checkpoint(spark, location);
      checkpoint.readHeaders(wanted);
      return checkpoint;
    } catch (IOException e) {
      throw unreadable(location, e);
    }
  }

  private Checkpoint(SparkSession spark, String location) throws IOException {
    require(
        !location.isEmpty(),
        "path is empty; expected a safetensors file, its index or its folder.");
    this.location = location;
    conf = Frames.hadoopConf(spark);
    sent = new SentFiles(spark.sparkContext().getConf());
    Optional<Path> found = Locations.find(location, conf);
    Optional<Path> copy = location.contains("/") ? Optional.empty() : sent.onDriver(location);
    require(
        found.isPresent() || copy.isPresent(),
        "path is '%s', which does not exist; expected a safetensors file, its index or its folder, or the name of a file sent with --files.",
        location);
    path = found.or(() -> copy).orElseThrow();
    if (copy.isPresent() && !isSame(path, copy.get())) {
      throw Checks.badArgument(
          "path is '%s', which may mean %s or the other file of that name that was sent with --files, %s. Give the full path of the one that you mean.",
          location, path, copy.get());
    }
    namesSentFile = found.isEmpty();
    folder = status(path).isDirectory() ? path : path.getParent();
  }

  private boolean isSame(Path one, Path other) throws IOException {
    if (one.equals(other)) {
      return true;
    }
    long length = status(one).getLen();
    long[] blocks = BlockChecksums.blocks(0, length);
    return status(one).isFile()
        && status(other).getLen() == length
        && checksums(one, blocks).equals(checksums(other, blocks));
  }

  private Map<Long, Long> checksums(Path file, long[] blocks) throws IOException {
    try (FSDataInputStream in = read(file)) {
      BlockChecksums all = new BlockChecksums(file, status(file).getLen(), in);
      Map<Long, Long> found = new HashMap<>();
      for (long block : blocks) {
        found.put(block, all.of(block));
      }
      return found;
    }
  }

  /** The path as the user gave it. */
  public String location() {
    return location;
  }

  public Collection<StoredTensor> tensors() {
    return tensors.values();
  }

  /** The names of all tensors, including those in missing shards. */
  public Stream<String> names() {
    return Stream.concat(tensors.keySet().stream(), index.keySet().stream()).distinct();
  }

  /** Describes the files of these tensors, by path, for a {@link TensorReader}. */
  public Map<String, StoredFile> filesOf(Collection<StoredTensor> used) {
    Map<String, StoredFile> files = new HashMap<>();
    used.stream()
        .collect(Collectors.groupingBy(StoredTensor::file))
        .forEach((file, own) -> files.put(file, describe(file, own)));
    return files;
  }

  private StoredFile describe(String file, List<StoredTensor> used) {
    FileHeader header = requireNonNull(headers.get(file));
    Path at = new Path(file);
    boolean local = Locations.isLocal(at);
    long[] blocks =
        used.stream()
            .flatMapToLong(each -> LongStream.of(BlockChecksums.blocks(each.start(), each.bytes())))
            .toArray();
    try {
      return new StoredFile(
          file,
          sent.nameOf(at),
          header.status().getLen(),
          header.end(),
          header.checksum(),
          local ? 0 : header.status().getModificationTime(),
          local ? checksums(at, blocks) : Map.of());
    } catch (EOFException e) {
      throw Checks.badArgument(
          "%s was cut short while it was read. Is it still being written?", file);
    } catch (IOException e) {
      throw unreadable(file, e);
    }
  }

  /** Finds a file of the checkpoint by its name, such as a shard or config.json. */
  public Optional<Path> beside(String name) throws IOException {
    Path file =
        sent.onDriver(name).filter(copy -> namesSentFile).orElse(Locations.child(folder, name));
    return Locations.exists(file, conf) ? Optional.of(file) : Optional.empty();
  }

  public FSDataInputStream read(Path file) throws IOException {
    return Locations.fileSystem(file, conf).open(file);
  }

  private FileStatus status(Path file) throws IOException {
    return Locations.fileSystem(file, conf).getFileStatus(file);
  }

  private void readHeaders(Predicate<String> wanted) throws IOException {
    if (path.equals(folder)) {
      readFolder(wanted);
    } else if (path.getName().endsWith(".json")) {
      readIndex(path);
      readShards(wanted);
    } else {
      add(path, readHeader(path));
    }
  }

  private void readFolder(Predicate<String> wanted) throws IOException {
    Optional<Path> listing = beside(INDEX);
    if (listing.isEmpty()) {
      List<Path> found =
          Stream.of(Locations.fileSystem(folder, conf).listStatus(folder))
              .map(FileStatus::getPath)
              // macOS keeps the attributes of a file NAME in ._NAME.
              .filter(file -> file.getName().matches("(?s)(?!\\._).*\\.safetensors"))
              .sorted()
              .toList();
      require(
          !found.isEmpty(), "The folder %s has no .safetensors file; expected one or more.", path);
      for (Path file : found) {
        add(file, readHeader(file));
      }
      return;
    }
    readIndex(listing.get());
    Optional<Path> single = beside(SINGLE);
    if (single.isEmpty() || index.containsValue(SINGLE)) {
      readShards(wanted);
      return;
    }
    // Saving a model whole removes its shards, and may leave their index behind.
    for (String shard : new TreeSet<>(index.values())) {
      require(
          beside(shard).isEmpty(),
          "The folder %s has both %s and the shards of %s, which may be different models. Give the path of one of the two.",
          path,
          SINGLE,
          INDEX);
    }
    index.clear();
    add(single.get(), readHeader(single.get()));
  }

  private void readIndex(Path file) throws IOException {
    try (InputStream in = read(file)) {
      for (var entry : new ObjectMapper().readTree(in).path("weight_map").properties()) {
        index.put(entry.getKey(), entry.getValue().asText());
      }
    }
    require(
        !index.isEmpty(),
        "%s has no weight_map; expected the index of a sharded checkpoint.",
        file);
  }

  private void readShards(Predicate<String> wanted) throws IOException {
    List<String> names = index.keySet().stream().filter(wanted).toList();
    Set<String> needed = new TreeSet<>(names.stream().map(index::get).toList());
    Set<String> missing = new TreeSet<>(needed);
    for (String shard : new TreeSet<>(index.values())) {
      Optional<Path> file = beside(shard);
      if (file.isEmpty()) {
        continue;
      }
      missing.remove(shard);
      List<StoredTensor> found = List.of();
      try {
        found = readHeader(file.get());
      } catch (IllegalArgumentException unfinished) {
        // A download of some shards leaves Git LFS pointers or parts in place of the others.
        if (needed.contains(shard)) {
          throw unfinished;
        }
      }
      add(file.get(), found);
    }
    require(
        missing.isEmpty(),
        "The checkpoint '%s' lacks the shards %s; expected all that hold a wanted tensor.",
        location,
        missing);
    for (String name : names) {
      require(
          tensors.containsKey(name),
          "The index of '%s' has tensor '%s' in %s, which lacks it; expected an index saved with its shards.",
          location,
          name,
          index.get(name));
    }
  }

  private List<StoredTensor> readHeader(Path file) throws IOException {
    FileStatus status = status(file);
    try (FSDataInputStream in = read(file)) {
      CheckedInputStream summed = new CheckedInputStream(in, new CRC32C());
      List<StoredTensor> found = Safetensors.readHeader(file.toString(), status.getLen(), summed);
      headers.put(
          file.toString(), new FileHeader(status, in.getPos(), summed.getChecksum().getValue()));
      return found;
    }
  }

  private void add(Path file, List<StoredTensor> found) {
    for (StoredTensor tensor : found) {
      StoredTensor other = tensors.put(tensor.name(), tensor);
      if (other != null) {
        throw Checks.badArgument(
            "Tensor '%s' is in both %s and %s; expected it once. Give the path of one file.",
            tensor.name(), other.file(), file);
      }
    }
  }

  private static IllegalArgumentException unreadable(String location, IOException e) {
    return new IllegalArgumentException(
        "Cannot read the checkpoint '" + location + "': " + e.getMessage(), e);
  }
}
