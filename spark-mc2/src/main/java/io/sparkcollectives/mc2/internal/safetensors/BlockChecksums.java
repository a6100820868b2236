package io.sparkcollectives.mc2.internal.safetensors;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.LongStream;
import java.util.zip.CRC32C;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;

/**
 * The checksums of a file's blocks. They are cached while a local file stays unchanged, so that a
 * JVM reads each block once, however many calls and tasks need it.
 */
final class BlockChecksums {
  private static final int BLOCK_BYTES = 1 << 20;
  private static final int MAX_CACHED_FILES = 1024;

  /** Younger files are not cached: a second change may leave their timestamps as they are. */
  private static final Duration MIN_AGE = Duration.ofSeconds(2);

  private static final Map<Object, Map<Long, Long>> CACHE = new ConcurrentHashMap<>();

  private final FSDataInputStream in;
  private final long length;
  private final Map<Long, Long> known;

  BlockChecksums(Path file, long length, FSDataInputStream in) throws IOException {
    this.in = in;
    this.length = length;
    if (CACHE.size() >= MAX_CACHED_FILES) {
      CACHE.clear();
    }
    this.known =
        version(file)
            .map(version -> CACHE.computeIfAbsent(version, unused -> new ConcurrentHashMap<>()))
            .orElseGet(HashMap::new);
  }

  /** Identifies a local file's content. It uses the ctime, which a copy cannot preserve. */
  private static Optional<Object> version(Path file) throws IOException {
    if (!Locations.isLocal(file)
        || !FileSystems.getDefault().supportedFileAttributeViews().contains("unix")) {
      return Optional.empty();
    }
    Map<String, Object> status =
        Files.readAttributes(
            java.nio.file.Path.of(file.toUri().getPath()), "unix:dev,ino,size,ctime");
    Instant changed = ((FileTime) requireNonNull(status.get("ctime"))).toInstant();
    return changed.plus(MIN_AGE).isBefore(Instant.now()) ? Optional.of(status) : Optional.empty();
  }

  /** The numbers of the blocks that hold these bytes. */
  static long[] blocks(long start, long bytes) {
    return LongStream.range(start / BLOCK_BYTES, (start + bytes + BLOCK_BYTES - 1) / BLOCK_BYTES)
        .toArray();
  }

  long of(long block) throws IOException {
    Long checksum = known.get(block);
    if (checksum == null) {
      checksum = of(in, block * BLOCK_BYTES, Math.min(length, (block + 1) * BLOCK_BYTES));
      known.put(block, checksum);
    }
    return checksum;
  }

  /** The checksum of a range of bytes. */
  static long of(FSDataInputStream in, long from, long to) throws IOException {
    CRC32C sum = new CRC32C();
    byte[] buffer = new byte[(int) Math.min(1 << 16, to - from)];
    in.seek(from);
    for (long at = from; at < to; at += buffer.length) {
      int count = (int) Math.min(buffer.length, to - at);
      in.readFully(buffer, 0, count);
      sum.update(buffer, 0, count);
    }
    return sum.getValue();
  }
}
