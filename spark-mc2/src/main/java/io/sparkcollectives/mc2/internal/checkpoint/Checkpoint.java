package io.sparkcollectives.mc2.internal.checkpoint;

import static io.sparkcollectives.spi.Checks.require;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.mc2.internal.checkpoint.StoredFile.Proof;
import io.sparkcollectives.spi.Checks;
import io.sparkcollectives.spi.spark.FileAccess;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SparkSession;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The driver's view of one safetensors file or of several shards, on any Hadoop file system. */
public final class Checkpoint {
  private static final Logger LOG = LoggerFactory.getLogger(Checkpoint.class);
  private static final String SINGLE = "model.safetensors";
  private static final String INDEX = SINGLE + ".index.json";

  private record Header(FileStatus status, long end, long checksum) {}

  private final String location;
  private final Configuration conf;
  private final SentFiles sent;
  private final Path path;
  private final Path folder;

  /** If so, its shards and its config.json are looked for among the sent files first. */
  private final boolean namesSentFile;

  private final Map<String, Header> headers = new HashMap<>();
  private final Map<String, StoredTensor> tensors = new LinkedHashMap<>();

  /** From a tensor's name to its shard's. */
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
    conf = FileAccess.hadoopConf(spark);
    sent = new SentFiles(spark.sparkContext().getConf());
    Optional<Path> found = Locations.find(location, conf);
    Optional<Path> copy = location.contains("/") ? Optional.empty() : sent.onDriver(location);
    path =
        found
            .or(() -> copy)
            .orElseThrow(
                () ->
                    Checks.badArgument(
                        "path is '%s', which does not exist; expected a safetensors file, its index or its folder, or the name of a file sent with --files.",
                        location));
    if (copy.isPresent() && !Locations.isLocal(path) && !path.equals(copy.get())) {
      LOG.warn("Reading {}, not the {} that was sent with --files.", path, location);
    }
    namesSentFile = found.isEmpty();
    folder = status(path).isDirectory() ? path : path.getParent();
  }

  /** The path as the user gave it. */
  public String location() {
    return location;
  }

  public Collection<StoredTensor> tensors() {
    return tensors.values();
  }

  /** Of all tensors, also those in shards that are not there. */
  public Stream<String> names() {
    return Stream.concat(tensors.keySet().stream(), index.keySet().stream()).distinct();
  }

  /** What a {@link TensorReader} needs for these tensors. */
  public Map<String, StoredFile> filesOf(Collection<StoredTensor> used) {
    Map<String, StoredFile> files = new HashMap<>();
    used.forEach(tensor -> files.computeIfAbsent(tensor.file(), this::describe));
    return files;
  }

  private StoredFile describe(String file) {
    Header header = requireNonNull(headers.get(file));
    Path at = new Path(file);
    long length = header.status().getLen();
    String name = sent.nameOf(at);
    Proof proof = Proof.of(at, length, sent.onDriver(name).isPresent());
    try (FSDataInputStream in = read(at)) {
      return new StoredFile(
          file,
          name,
          length,
          header.status().getModificationTime(),
          header.end(),
          header.checksum(),
          proof,
          StoredFile.checksum(proof, in, length));
    } catch (EOFException e) {
      throw Checks.badArgument(
          "%s was cut short while it was read. Is it still being written?", file);
    } catch (IOException e) {
      throw unreadable(file, e);
    }
  }

  /** The file of that name that belongs to the checkpoint, if there is one. */
  Optional<Path> beside(String name) throws IOException {
    Path file =
        sent.onDriver(name).filter(copy -> namesSentFile).orElse(Locations.child(folder, name));
    return Locations.exists(file, conf) ? Optional.of(file) : Optional.empty();
  }

  FSDataInputStream read(Path file) throws IOException {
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
    if (single.isPresent()
        && !index.containsValue(SINGLE)
        && prefers(single.get(), listing.get())) {
      index.clear();
      add(single.get(), readHeader(single.get()));
    } else {
      readShards(wanted);
    }
  }

  /** Saving a model in one form can leave the other behind. A tie goes as in transformers. */
  private boolean prefers(Path single, Path listing) throws IOException {
    boolean hasShard = false;
    for (String shard : new TreeSet<>(index.values())) {
      hasShard = hasShard || beside(shard).isPresent();
    }
    boolean prefers =
        !hasShard || status(single).getModificationTime() >= status(listing).getModificationTime();
    LOG.warn(
        "Reading {} and not {}, which {}. Give the path of one of the two to choose.",
        prefers ? single : listing,
        prefers ? INDEX : SINGLE,
        hasShard ? "is no newer" : "has none of its shards");
    return prefers;
  }

  private void readIndex(Path file) throws IOException {
    try (InputStream in = read(file)) {
      new ObjectMapper()
          .readTree(in)
          .path("weight_map")
          .properties()
          .forEach(entry -> index.put(entry.getKey(), entry.getValue().asText()));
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
          file.toString(), new Header(status, in.getPos(), summed.getChecksum().getValue()));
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
