package io.sparkcollectives.mc2.internal.safetensors;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;

/**
 * Reads tensors in a task, and only from the very files that the driver saw. The values can be
 * trusted once {@link #close} has found that no file changed meanwhile.
 */
public final class TensorReader implements Closeable {
  private record Opened(
      FileSystem system, FileStatus status, FSDataInputStream in, BlockChecksums checksums) {}

  private final Map<String, StoredFile> files;
  private final Configuration conf;
  private final Map<Path, Opened> opened = new HashMap<>();
  private final Set<Path> sameHeaders = new HashSet<>();

  /** {@code files} comes from {@link Checkpoint#filesOf}. */
  public TensorReader(Map<String, StoredFile> files, Configuration conf) {
    this.files = files;
    this.conf = conf;
  }

  /** Reads a whole matrix. */
  public Tensor read(StoredTensor tensor) throws IOException {
    return readColumns(tensor, 0, (int) tensor.shape()[1]);
  }

  /** Reads columns {@code from} to {@code to} of a matrix, or of a vector taken as one row. */
  public Tensor readColumns(StoredTensor tensor, int from, int to) throws IOException {
    ElementType type = tensor.type();
    int rows = tensor.shape().length == 1 ? 1 : (int) tensor.shape()[0];
    long rowBytes = tensor.shape()[tensor.shape().length - 1] * type.bytes();
    Tensor block = Tensor.zeros(type, rows, to - from);
    byte[] bytes = new byte[Math.multiplyExact(to - from, type.bytes())];
    Span row = Span.view(type, ByteBuffer.wrap(bytes));
    try {
      FSDataInputStream in = streamWith(tensor);
      for (int r = 0; r < rows && bytes.length > 0; r++) {
        in.seek(tensor.start() + r * rowBytes + (long) from * type.bytes());
        in.readFully(bytes);
        row.copyTo(0, Span.of(block), r * row.count(), row.count());
      }
    } catch (EOFException e) {
      throw changed(tensor.file(), "it was cut short");
    } catch (IOException e) {
      throw new IOException("Cannot read " + tensor.file() + ": " + e.getMessage(), e);
    }
    return block;
  }

  /** Opens the file, or a sent copy of it, in which the tensor is as the driver saw it. */
  private FSDataInputStream streamWith(StoredTensor tensor) throws IOException {
    StoredFile file = requireNonNull(files.get(tensor.file()));
    Path original = new Path(file.path());
    FileSystem system = Locations.fileSystem(original, conf);
    List<Path> candidates = new ArrayList<>();
    if (opened.containsKey(original) || system.exists(original)) {
      candidates.add(original);
    }
    if (Locations.isLocal(original)) {
      candidates.addAll(SentFiles.copies(file.sentAs()));
    }
    List<String> differences = new ArrayList<>();
    for (Path candidate : candidates) {
      Optional<String> difference = difference(file, tensor, system, candidate);
      if (difference.isEmpty()) {
        return requireNonNull(opened.get(candidate)).in();
      }
      differences.add(difference.get());
    }
    if (candidates.contains(original)) {
      throw changed(file.path(), differences.get(0));
    }
    if (!Locations.isLocal(original)) {
      throw changed(file.path(), "it is gone");
    }
    throw Checks.badArgument(
        "%s is not on this executor%s. Put it on a shared file system, or send it with --files.",
        file.path(),
        differences.isEmpty()
            ? ""
            : ", and the "
                + file.sentAs()
                + " that was sent is another file: "
                + differences.get(0));
  }

  /** Says how a copy differs from the driver's file, as far as this tensor goes. */
  private Optional<String> difference(
      StoredFile file, StoredTensor tensor, FileSystem system, Path path) throws IOException {
    Opened copy = opened.get(path);
    if (copy == null) {
      FileStatus status = system.getFileStatus(path);
      if (status.getLen() != file.length()) {
        return Optional.of("it has " + status.getLen() + " bytes, not " + file.length());
      }
      FSDataInputStream in = system.open(path);
      copy = new Opened(system, status, in, new BlockChecksums(path, file.length(), in));
      opened.put(path, copy);
    }
    if (!sameHeaders.contains(path)
        && BlockChecksums.of(copy.in(), 0, file.headerEnd()) != file.headerChecksum()) {
      return Optional.of("it has another header");
    }
    sameHeaders.add(path);
    if (!Locations.isLocal(path)) {
      return copy.status().getModificationTime() == file.modified()
          ? Optional.empty()
          : Optional.of("it was saved again");
    }
    for (long block : BlockChecksums.blocks(tensor.start(), tensor.bytes())) {
      if (copy.checksums().of(block) != requireNonNull(file.checksums().get(block))) {
        return Optional.of("it has other values");
      }
    }
    return Optional.empty();
  }

  @Override
  public void close() throws IOException {
    opened.values().forEach(file -> IOUtils.closeStream(file.in()));
    for (Map.Entry<Path, Opened> entry : opened.entrySet()) {
      FileStatus before = entry.getValue().status();
      FileStatus now = entry.getValue().system().getFileStatus(before.getPath());
      if (now.getLen() != before.getLen()
          || now.getModificationTime() != before.getModificationTime()) {
        throw changed(entry.getKey().toString(), "it was written to while it was read");
      }
    }
  }

  private static IllegalArgumentException changed(String path, String how) {
    return Checks.badArgument(
        "%s is not the file that the driver saw: %s. Make the call again once the file is complete, and the same on every host.",
        path, how);
  }
}
