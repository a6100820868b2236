package io.sparkcollectives.internal.transport;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Storage;
import io.sparkcollectives.internal.storage.SharedFile;
import io.sparkcollectives.internal.storage.SharedPlace;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.spi.Rank.SharedMemory;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Allocates one rank's tensors outside the heap, in shared files that peers can map. Only the
 * garbage collector unmaps a user's tensor, so no view can outlive its memory. Small tensors share
 * a file, because each file takes a descriptor.
 */
public final class Allocator implements AutoCloseable {
  private static final int ALIGNMENT = 64;

  /** The largest tensor: a ByteBuffer holds under 2 GiB, alignment included. */
  private static final int MAX_BYTES = Integer.MAX_VALUE - 2 * ALIGNMENT + 1;

  private static final int SMALLEST_FILE = 64 << 10;
  private static final int LARGEST_COMMON_FILE = 16 << 20;

  /** The shared memory to leave free. Links leave less, so tensors cannot push ranks onto TCP. */
  private static final long SPARE_BYTES = SharedFile.SPARE_BYTES + (16 << 20);

  private static final long FIRST_COLLECTION_BYTES = 256 << 20;

  private record TrackedFile(SharedFile file, WeakReference<ByteBuffer> memory, int bytes) {}

  /** The mappings of all ranks of this JVM, ended ones too. Its lock also guards collectAt. */
  private static final List<TrackedFile> MAPPED = new ArrayList<>();

  private static long collectAt = FIRST_COLLECTION_BYTES;

  private final Path folder;
  private final List<SharedFile> files = new ArrayList<>();
  private @Nullable Region common;
  private long allocated;
  private boolean closed;

  /** A mapped file, of which the buffer's remaining bytes have not been handed out. */
  private record Region(SharedFile file, ByteBuffer memory) {
    Storage take(ElementType type, int bytes) {
      int at = memory.position();
      memory.position(at + aligned(bytes));
      return Storage.view(type, memory.slice(at, bytes), new SharedPlace(file, at));
    }
  }

  private record OwnedMemory(Region region, Span span) implements SharedMemory {
    @Override
    public void close() {
      Resources.closeQuietly(region.file());
      SharedFile.unmap(region.memory());
    }
  }

  public Allocator(Path folder) {
    this.folder = folder;
  }

  /** Allocates zeros that start on a cache line, in private memory if shared memory is short. */
  public Storage allocate(ElementType type, int count) {
    return allocateShared(type, count)
        .orElseGet(() -> Storage.view(type, direct(count * type.bytes())));
  }

  /** Allocates zeros in shared memory; empty if there is no room. */
  public synchronized Optional<Storage> allocateShared(ElementType type, int count) {
    long wanted = (long) count * type.bytes();
    if (wanted > MAX_BYTES) {
      throw Checks.badArgument(
          "Cannot allocate %d %s values: that is %d bytes, and the limit is %d. Allocate several"
              + " tensors, or use Tensor.zeros.",
          count, type, wanted, MAX_BYTES);
    }
    int bytes = (int) wanted;
    int commonBytes = (int) Math.max(SMALLEST_FILE, Math.min(LARGEST_COMMON_FILE, allocated));
    allocated += aligned(bytes);
    if (bytes > commonBytes / 4) {
      return Optional.ofNullable(region(aligned(bytes))).map(own -> own.take(type, bytes));
    }
    if (common == null || common.memory().remaining() < aligned(bytes)) {
      common = region(commonBytes);
    }
    return Optional.ofNullable(common).map(region -> region.take(type, bytes));
  }

  /** Allocates zeros in a file of their own, which closing frees. Empty if small, or no room. */
  public Optional<SharedMemory> share(ElementType type, int count) {
    long bytes = (long) count * type.bytes();
    Region region =
        bytes < SMALLEST_FILE / 4 || bytes > MAX_BYTES ? null : shared(aligned((int) bytes));
    return Optional.ofNullable(region)
        .map(own -> new OwnedMemory(own, own.take(type, (int) bytes).whole()));
  }

  private static int aligned(int bytes) {
    return (bytes + ALIGNMENT - 1) & -ALIGNMENT;
  }

  private synchronized @Nullable Region shared(int bytes) {
    files.removeIf(file -> !file.isOpen());
    SharedFile file = closed ? null : SharedFile.create(folder, bytes, SPARE_BYTES);
    if (file == null) {
      return null;
    }
    try {
      Region region = new Region(file, file.map());
      files.add(file);
      return region;
    } catch (IOException e) {
      file.close();
      return null;
    }
  }

  private @Nullable Region region(int bytes) {
    collectIfDue(bytes);
    Region shared = shared(bytes);
    if (shared != null) {
      synchronized (MAPPED) {
        MAPPED.add(new TrackedFile(shared.file(), new WeakReference<>(shared.memory()), bytes));
      }
    }
    return shared;
  }

  private ByteBuffer direct(int bytes) {
    try {
      return ByteBuffer.allocateDirect(aligned(bytes) + ALIGNMENT - 1)
          .alignedSlice(ALIGNMENT)
          .slice(0, bytes);
    } catch (OutOfMemoryError e) {
      String text =
          "Cannot allocate %s bytes: neither %s nor the JVM's direct memory has room."
              + " Enlarge the first, or raise -XX:MaxDirectMemorySize.";
      throw new CollectiveException(text.formatted(bytes, folder), e);
    }
  }

  /** Mapped memory never triggers a collection, so this does whenever the amount has doubled. */
  private static void collectIfDue(int more) {
    synchronized (MAPPED) {
      long held = sweep();
      collectAt = Math.min(collectAt, Math.max(FIRST_COLLECTION_BYTES, 2 * (held + more)));
      if (held > 0 && held + more > collectAt) {
        System.gc();
        collectAt = Math.max(FIRST_COLLECTION_BYTES, 2 * (sweep() + more));
      }
    }
  }

  /** Closes the files that no tensor refers to, and returns the bytes of the others. */
  private static long sweep() {
    for (TrackedFile unused :
        MAPPED.stream().filter(each -> each.memory().refersTo(null)).toList()) {
      unused.file().close();
      MAPPED.remove(unused);
    }
    return MAPPED.stream().mapToLong(TrackedFile::bytes).sum();
  }

  /** Closes the files. The tensors stay valid, but other processes can no longer map them. */
  @Override
  public synchronized void close() {
    closed = true;
    common = null;
    files.forEach(SharedFile::close);
    files.clear();
  }
}
