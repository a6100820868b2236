package io.sparkcollectives;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.storage.SharedFile;
import io.sparkcollectives.internal.storage.SharedPlace;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Elements of one type, in a Java array or in native memory. Positions count elements.
 *
 * @hidden Public only for the library's other packages and modules.
 */
@SuppressWarnings("InvalidBlockTag") // Error Prone does not know the tag @hidden.
public final class Storage {
  private final ElementType type;
  private final Buffer unbound;

  // Only bindTo changes these fields.
  private Buffer buffer;
  private @Nullable ByteBuffer bytes;
  private @Nullable SharedPlace place;
  private int base;

  private Storage(ElementType type, Buffer buffer, @Nullable ByteBuffer bytes) {
    this.type = type;
    this.unbound = buffer;
    this.buffer = buffer;
    this.bytes = bytes;
  }

  public static Storage wrap(ElementType type, Object array) {
    Buffer buffer =
        switch (type) {
          case INT8 -> ByteBuffer.wrap((byte[]) array);
          case INT32 -> IntBuffer.wrap((int[]) array);
          case INT64 -> LongBuffer.wrap((long[]) array);
          case FLOAT16, BFLOAT16 -> ShortBuffer.wrap((short[]) array);
          case FLOAT32 -> FloatBuffer.wrap((float[]) array);
          case FLOAT64 -> DoubleBuffer.wrap((double[]) array);
        };
    return new Storage(type, buffer, null);
  }

  public static Storage allocate(ElementType type, int count) {
    return wrap(
        type,
        switch (type) {
          case INT8 -> new byte[count];
          case INT32 -> new int[count];
          case INT64 -> new long[count];
          case FLOAT16, BFLOAT16 -> new short[count];
          case FLOAT32 -> new float[count];
          case FLOAT64 -> new double[count];
        });
  }

  /** Views the remaining bytes as little-endian elements. */
  public static Storage view(ElementType type, ByteBuffer memory) {
    return view(type, memory, null);
  }

  public static Storage view(ElementType type, ByteBuffer memory, @Nullable SharedPlace place) {
    ByteBuffer bytes = memory.slice().order(ByteOrder.LITTLE_ENDIAN);
    Buffer buffer =
        switch (type) {
          case INT8 -> bytes;
          case INT32 -> bytes.asIntBuffer();
          case INT64 -> bytes.asLongBuffer();
          case FLOAT16, BFLOAT16 -> bytes.asShortBuffer();
          case FLOAT32 -> bytes.asFloatBuffer();
          case FLOAT64 -> bytes.asDoubleBuffer();
        };
    Storage storage = new Storage(type, buffer, bytes);
    storage.place = place;
    return storage;
  }

  /**
   * Makes an empty placeholder point at a span, or at nothing again, so that a cached plan can run
   * on any tensor. Only copying, combining and the test for overlap follow the pointer.
   */
  public void bindTo(@Nullable Span span) {
    buffer = span == null ? unbound : span.storage().buffer;
    bytes = span == null ? null : span.storage().bytes;
    place = span == null ? null : span.storage().place;
    base = span == null ? 0 : span.offset();
  }

  /** The file that holds the elements, if other processes can map it. */
  public @Nullable SharedFile sharedFile() {
    return place == null ? null : place.file();
  }

  /** The byte offset of an element in the {@link #sharedFile}. */
  public int offsetInFile(int position) {
    return requireNonNull(place).byteOffset() + index(position) * type.bytes();
  }

  /** The bytes of some elements, as an independent buffer. The storage must be a view of bytes. */
  public ByteBuffer window(int position, int count) {
    return bytes().slice(index(position) * type.bytes(), count * type.bytes());
  }

  /** Where an element lies in {@link #array}. */
  public int index(int position) {
    return base + position;
  }

  public ElementType type() {
    return type;
  }

  public Span whole() {
    return new Span(this, 0, buffer.capacity());
  }

  /** The Java array of a storage that was wrapped or allocated. */
  public Object array() {
    return buffer.array();
  }

  /** The bytes of a storage that is a view. */
  public ByteBuffer bytes() {
    return requireNonNull(bytes, "the storage is a Java array");
  }

  public boolean isArray() {
    return bytes == null;
  }

  public Buffer buffer() {
    return buffer;
  }

  /** Two wrappers of one Java array are the same memory. */
  @SuppressWarnings("ReferenceEquality")
  public boolean isSameMemory(Storage other) {
    return this == other || (bytes == other.bytes && (!isArray() || array() == other.array()));
  }

  public void copyTo(int position, Storage target, int targetPosition, int count) {
    int from = index(position);
    int to = target.index(targetPosition);
    if (isArray() && target.isArray()) {
      System.arraycopy(array(), from, target.array(), to, count);
      return;
    }
    switch (type) {
      case INT8 -> ((ByteBuffer) target.buffer).put(to, (ByteBuffer) buffer, from, count);
      case INT32 -> ((IntBuffer) target.buffer).put(to, (IntBuffer) buffer, from, count);
      case INT64 -> ((LongBuffer) target.buffer).put(to, (LongBuffer) buffer, from, count);
      case FLOAT16, BFLOAT16 ->
          ((ShortBuffer) target.buffer).put(to, (ShortBuffer) buffer, from, count);
      case FLOAT32 -> ((FloatBuffer) target.buffer).put(to, (FloatBuffer) buffer, from, count);
      case FLOAT64 -> ((DoubleBuffer) target.buffer).put(to, (DoubleBuffer) buffer, from, count);
    }
  }
}
