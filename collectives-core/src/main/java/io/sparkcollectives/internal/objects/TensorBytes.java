package io.sparkcollectives.internal.objects;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Generator;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Objects;
import java.util.function.LongFunction;

/** A tensor's wire form: a header of ints, and then its elements, little-endian. */
public final class TensorBytes {
  /** The length of the longest header. */
  public static final int HEADER_INTS = 2 + Shapes.MAX_DIMENSIONS;

  private static final int CHUNK_ELEMENTS = 1 << 19;

  private TensorBytes() {}

  /** The header: the type's ordinal, the number of dimensions, and the shape. */
  public static int[] header(Tensor tensor) {
    int[] shape = tensor.shape();
    return IntBuffer.allocate(2 + shape.length)
        .put(tensor.elementType().ordinal())
        .put(shape.length)
        .put(shape)
        .array();
  }

  public static ElementType type(int[] header) {
    return ElementType.values()[header[0]];
  }

  /** The shape in a header, which may be padded. */
  public static int[] shape(int[] header) {
    return Arrays.copyOfRange(
        header, 2, 2 + Objects.checkIndex(header[1], Shapes.MAX_DIMENSIONS + 1));
  }

  /** The elements as byte arrays of up to {@code chunkLength} elements. */
  public static Iterator<byte[]> elements(Tensor tensor, int chunkLength) {
    return Span.of(tensor).toChunks(chunkLength);
  }

  /** Reads the elements. {@code next} is told the missing bytes, and returns whole elements. */
  public static Tensor read(int[] header, LongFunction<byte[]> next) {
    Tensor tensor = Tensor.zeros(type(header), shape(header));
    Span.of(tensor).fillFromChunks(next);
    return tensor;
  }

  /** Writes a tensor of any size as byte arrays, which Spark's serializers take unregistered. */
  public static Iterator<byte[]> write(Tensor tensor) {
    return concat(
        singletonIterator(Span.of(Tensor.of(header(tensor))).toBytes()),
        elements(tensor, CHUNK_ELEMENTS));
  }

  /** Reads one tensor that {@link #write} wrote. */
  public static Tensor read(Iterator<byte[]> chunks) {
    Span header = Span.view(ElementType.INT32, ByteBuffer.wrap(chunks.next()));
    return read((int[]) header.compactArray(), missing -> chunks.next());
  }

  /** Reads tensors until the chunks end. */
  public static Iterator<Tensor> readAll(Iterator<byte[]> chunks) {
    return Generator.iterator(() -> chunks.hasNext() ? read(chunks) : null);
  }
}
