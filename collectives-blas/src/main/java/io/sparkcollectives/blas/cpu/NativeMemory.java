package io.sparkcollectives.blas.cpu;

import static io.sparkcollectives.internal.util.Checks.require;

import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.ForeignBuffer;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Pointer;
import org.jspecify.annotations.Nullable;

/** One CPU device's off-heap memory. Closing frees it, without waiting for the collector. */
final class NativeMemory implements AutoCloseable {
  private static final int CACHE_LINE = 64;
  private static final int HUGE_PAGE = 2 << 20;
  private static final int MADV_HUGEPAGE = 14;

  /** A ByteBuffer holds under 2 GiB, so larger blocks are filled through windows. */
  private static final int WINDOW_ELEMENTS = 1 << 26;

  private final Set<AlignedBuffer> blocks = ConcurrentHashMap.newKeySet();

  /** An allocation whose first element is aligned to a cache line, or to a huge page. */
  final class AlignedBuffer implements Device.Buffer {
    private final ElementType type;
    final long count;
    private final BytePointer memory;
    private final long start;
    private @Nullable Span span;

    private AlignedBuffer(ElementType type, long count) {
      this.type = type;
      this.count = count;
      long bytes = count * type.bytes();
      boolean huge = bytes >= HUGE_PAGE && Platform.isLinux();
      int alignment = huge ? HUGE_PAGE : CACHE_LINE;
      // The block outlives a PointerScope in which it is made.
      this.memory = new BytePointer(bytes + alignment).retainReference();
      this.start = Math.floorMod(-memory.address(), alignment);
      if (huge) {
        adviseHugePages(memory.address() + start, bytes / HUGE_PAGE * HUGE_PAGE);
      }
    }

    Pointer at(long element) {
      return new BytePointer(memory).position(start + element * type.bytes());
    }

    private Span window(long from, long length) {
      require(
          length * type.bytes() <= Integer.MAX_VALUE,
          "A tile of %d %s values is too large; the limit is 2 GiB.",
          length,
          type);
      Pointer first = at(from);
      first.limit(first.position() + Math.max(1, length) * type.bytes());
      return Span.view(type, first.asByteBuffer()).slice(0, (int) length);
    }

    @Override
    public Span span() {
      if (span == null) {
        span = window(0, count);
      }
      return span;
    }

    @Override
    public void close() {
      blocks.remove(this);
      memory.close();
    }
  }

  /** Huge pages spare a matmul its TLB misses. A kernel that refuses leaves the pages small. */
  private static void adviseHugePages(long address, long bytes) {
    NativeLibrary.getProcess()
        .getFunction("madvise")
        .invokeInt(new Object[] {address, bytes, MADV_HUGEPAGE});
  }

  AlignedBuffer allocate(ElementType type, long count) {
    AlignedBuffer block = new AlignedBuffer(type, count);
    blocks.add(block);
    return block;
  }

  AlignedBuffer zeros(ElementType type, int count) {
    AlignedBuffer block = allocate(type, count);
    Pointer.memset(block.at(0), 0, (long) count * type.bytes());
    return block;
  }

  AlignedBuffer copyOf(Span values, ElementType type) {
    AlignedBuffer block = allocate(type, values.count());
    for (long done = 0; done < values.count(); done += WINDOW_ELEMENTS) {
      int length = (int) Math.min(WINDOW_ELEMENTS, values.count() - done);
      values.copyTo((int) done, block.window(done, length), 0, length);
    }
    return block;
  }

  /** The address of an element of a {@link AlignedBuffer} or of a {@link ForeignBuffer}. */
  static Pointer address(Device.Buffer buffer, int element) {
    if (buffer instanceof AlignedBuffer block) {
      return block.at(element);
    }
    Span shared = buffer.span();
    return new BytePointer(new Pointer(shared.buffer()))
        .capacity(shared.bytes())
        .position((long) element * shared.type().bytes());
  }

  @Override
  public void close() {
    List.copyOf(blocks).forEach(AlignedBuffer::close);
  }
}
