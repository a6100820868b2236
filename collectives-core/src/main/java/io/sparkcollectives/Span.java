package io.sparkcollectives;

import io.sparkcollectives.internal.storage.SharedFile;
import io.sparkcollectives.internal.storage.SharedPlace;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Objects;
import java.util.function.LongFunction;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A range of consecutive elements in a {@link Storage}: the memory of a tensor, or a part of it.
 *
 * @hidden Public only for the library's other packages and modules.
 */
@SuppressWarnings("InvalidBlockTag") // Error Prone does not know the tag @hidden.
public record Span(Storage storage, int offset, int count) {
  public static Span allocate(ElementType type, int count) {
    return Storage.allocate(type, count).whole();
  }

  /** Views the remaining bytes as little-endian elements. */
  public static Span view(ElementType type, ByteBuffer bytes) {
    return Storage.view(type, bytes).whole();
  }

  public static Span of(Tensor tensor) {
    return tensor.span;
  }

  /** Compares a tensor's shape without copying it. */
  public static boolean hasShape(Tensor tensor, int[] shape) {
    return Arrays.equals(tensor.shape, shape);
  }

  /** A tensor that views these elements; no shape means one dimension. */
  public Tensor asTensor(int... shape) {
    return new Tensor(this, shape.length == 0 ? new int[] {count} : shape);
  }

  /** A copy of the elements, little-endian. */
  public byte[] toBytes() {
    byte[] bytes = new byte[Math.toIntExact(bytes())];
    copyTo(view(type(), ByteBuffer.wrap(bytes)));
    return bytes;
  }

  /** The elements as {@link #toBytes} gives them, in arrays of up to {@code length} elements. */
  public Iterator<byte[]> toChunks(int length) {
    return LongStream.iterate(0, at -> at < count, at -> at + length)
        .mapToObj(at -> slice((int) at, (int) Math.min(length, count - at)).toBytes())
        .iterator();
  }

  /** Fills this span. {@code next} is told the missing bytes, and returns whole elements. */
  public void fillFromChunks(LongFunction<byte[]> next) {
    for (int done = 0; done < count; ) {
      Span chunk =
          view(type(), ByteBuffer.wrap(next.apply((long) (count - done) * type().bytes())));
      chunk.copyTo(0, this, done, chunk.count);
      done += chunk.count;
    }
  }

  public ElementType type() {
    return storage.type();
  }

  public long bytes() {
    return (long) count * type().bytes();
  }

  public Span slice(int from, int length) {
    Objects.checkFromIndexSize(from, length, count);
    return new Span(storage, offset + from, length);
  }

  /** Where other processes can map the first element; null unless a running rank shares it. */
  public @Nullable SharedPlace sharedPlace() {
    SharedFile file = storage.sharedFile();
    return file != null && file.isOpen()
        ? new SharedPlace(file, storage.offsetInFile(offset))
        : null;
  }

  /** A typed buffer of just these elements. */
  public Buffer buffer() {
    return storage.buffer().slice(offset, count);
  }

  /** Copies all elements to the start of the target, converting them to its type. */
  public void copyTo(Span target) {
    if (!isSame(target)) {
      copyTo(0, target, 0, count);
    }
  }

  /** Copies {@code length} elements, converting them to the target's type. */
  public void copyTo(int from, Span target, int to, int length) {
    Objects.checkFromIndexSize(from, length, count);
    Objects.checkFromIndexSize(to, length, target.count);
    if (type() == target.type()) {
      storage.copyTo(offset + from, target.storage, target.offset + to, length);
    } else {
      Conversions.convert(storage, offset + from, target.storage, target.offset + to, length);
    }
  }

  public Span copyAs(ElementType type) {
    Span copy = allocate(type, count);
    copyTo(copy);
    return copy;
  }

  /** The whole Java array behind this span, which must not be a view of bytes. */
  public Object array() {
    return storage.array();
  }

  /** A Java array of exactly these elements. Copies only if the storage is not such an array. */
  public Object compactArray() {
    boolean whole = storage.isArray() && count == storage.buffer().capacity();
    return (whole ? storage : copyAs(type()).storage).array();
  }

  public boolean isSame(Span other) {
    return offset == other.offset && count == other.count && storage.isSameMemory(other.storage);
  }

  public boolean overlaps(Span other) {
    int start = storage.index(offset);
    int otherStart = other.storage.index(other.offset);
    return storage.isSameMemory(other.storage)
        && Math.max(start, otherStart) < Math.min(start + count, otherStart + other.count);
  }
}
