package io.sparkcollectives.internal.storage;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.sparkcollectives.internal.util.Resources;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Comparator;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Memory that processes of one host share: a file that only its owner can open, and that is
 * unlinked as it is made. A peer opens it through the maker's descriptor in /proc, so no crash can
 * leave it behind. Wherever any of that fails, links use TCP and tensors private memory.
 */
public final class SharedFile implements Closeable {
  private static final Logger LOG = LoggerFactory.getLogger(SharedFile.class);
  private static final String PREFIX = "spark-collectives-";
  private static final ByteBuffer ZEROS = ByteBuffer.allocateDirect(1 << 17);

  /** The shared memory to leave free. A container's /dev/shm has only 64 MiB by default. */
  public static final long SPARE_BYTES = 32 << 20;

  /** Where a peer on this host finds the file. */
  public record Offer(int pid, int descriptor, long name) {
    public static final Offer NONE = new Offer(0, 0, 0);

    public Path link() {
      return Path.of("/proc/" + pid + "/fd/" + descriptor);
    }

    /** Whether the descriptor is still this file. Opening any other file could block or do harm. */
    public boolean stillExists() {
      try {
        return Files.readSymbolicLink(link())
            .toString()
            .endsWith("/" + PREFIX + name + " (deleted)");
      } catch (IOException | UnsupportedOperationException e) {
        return false;
      }
    }

    /** Maps the peer's file; null if that fails. */
    public @Nullable ByteBuffer map() {
      if (equals(NONE) || !stillExists()) {
        return null;
      }
      try (FileChannel file = FileChannel.open(link(), READ, WRITE)) {
        // The owner may have closed it just before, and given the descriptor to another file.
        return stillExists() ? file.map(FileChannel.MapMode.READ_WRITE, 0, file.size()) : null;
      } catch (IOException e) {
        LOG.debug("Cannot map a peer's shared memory", e);
        return null;
      }
    }
  }

  private final FileChannel file;
  private final Offer offer;

  private SharedFile(FileChannel file, Offer offer) {
    this.file = file;
    this.offer = offer;
  }

  /** Creates a file of zeros; null if that fails, or would leave less than {@code spare} bytes. */
  public static @Nullable SharedFile create(Path folder, int bytes, long spare) {
    if (folder.toFile().getUsableSpace() < spare + bytes) {
      LOG.debug("{} has too little room for {} bytes", folder, bytes);
      return null;
    }
    long name = ThreadLocalRandom.current().nextLong(Long.MAX_VALUE);
    FileChannel file = null;
    try {
      // On Unix, DELETE_ON_CLOSE removes the name at once.
      file =
          FileChannel.open(
              folder.resolve(PREFIX + name),
              Set.of(CREATE_NEW, READ, WRITE, DELETE_ON_CLOSE),
              PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
      // Zeros are written now: touching a new page on a full file system would kill the JVM.
      ByteBuffer zeros = ZEROS.duplicate();
      while (file.position() < bytes) {
        file.write(zeros.clear().limit((int) Math.min(zeros.capacity(), bytes - file.position())));
      }
      return new SharedFile(file, find(name));
    } catch (IOException | UnsupportedOperationException e) {
      LOG.debug("Cannot make shared memory", e);
      Resources.closeQuietly(file);
      return null;
    }
  }

  private static Offer find(long name) throws IOException {
    int pid = (int) ProcessHandle.current().pid();
    return Stream.of(Objects.requireNonNullElse(new File("/proc/self/fd").list(), new String[0]))
        .map(Integer::valueOf)
        .sorted(Comparator.reverseOrder())
        .map(descriptor -> new Offer(pid, descriptor, name))
        .filter(Offer::stillExists)
        .findFirst()
        .orElseThrow(() -> new IOException("/proc does not show the file"));
  }

  /** How peers find this file until it is closed. Their mappings stay valid after that. */
  public Offer offer() {
    return offer;
  }

  public boolean isOpen() {
    return file.isOpen();
  }

  public ByteBuffer map() throws IOException {
    return file.map(FileChannel.MapMode.READ_WRITE, 0, file.size());
  }

  /** Frees the memory now, where the JDK allows it, and not whenever the collector runs. */
  public static void unmap(ByteBuffer memory) {
    try {
      Class<?> unsafe = Class.forName("sun.misc.Unsafe");
      Field instance = unsafe.getDeclaredField("theUnsafe");
      instance.setAccessible(true);
      unsafe.getMethod("invokeCleaner", ByteBuffer.class).invoke(instance.get(null), memory);
    } catch (ReflectiveOperationException | RuntimeException e) {
      LOG.debug("Shared memory is left to the garbage collector", e);
    }
  }

  @Override
  public void close() {
    Resources.closeQuietly(file);
  }
}
