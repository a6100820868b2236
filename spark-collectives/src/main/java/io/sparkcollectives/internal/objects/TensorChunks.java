package io.sparkcollectives.internal.objects;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Storage;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.util.Iterators;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.Iterator;
import java.util.stream.LongStream;

/** Tensors of any size as byte arrays, which every Spark serializer takes unregistered. */
public final class TensorChunks {
  private static final int CHUNK_ELEMENTS = 1 << 19;

  private TensorChunks() {}

  /** The type and shape, and then the elements. */
  public static Iterator<byte[]> write(Tensor tensor) {
    int[] shape = tensor.shape();
    ByteBuffer header = ByteBuffer.allocate(Integer.BYTES * (1 + shape.length));
    header.asIntBuffer().put(tensor.elementType().ordinal()).put(shape);
    Span values = Tensors.span(tensor);
    Iterator<Long> starts =
        LongStream.iterate(0, at -> at < values.count(), at -> at + CHUNK_ELEMENTS).iterator();
    return Iterators.concat(
        Iterators.of(header.array()), Iterators.map(starts, at -> chunk(values, at.intValue())));
  }

  private static byte[] chunk(Span values, int from) {
    int count = Math.min(CHUNK_ELEMENTS, values.count() - from);
    byte[] bytes = new byte[count * values.type().bytes()];
    values.copyTo(from, Storage.view(values.type(), ByteBuffer.wrap(bytes)).whole(), 0, count);
    return bytes;
  }

  /** Takes the chunks of one tensor. */
  public static Tensor read(Iterator<byte[]> chunks) {
    IntBuffer header = ByteBuffer.wrap(chunks.next()).asIntBuffer();
    ElementType type = ElementType.values()[header.get()];
    int[] shape = new int[header.remaining()];
    header.get(shape);
    Tensor tensor = Tensor.zeros(type, shape);
    for (int done = 0; done < tensor.size(); ) {
      Span chunk = Storage.view(type, ByteBuffer.wrap(chunks.next())).whole();
      chunk.copyTo(0, Tensors.span(tensor), done, chunk.count());
      done += chunk.count();
    }
    return tensor;
  }

  public static Iterator<Tensor> readAll(Iterator<byte[]> chunks) {
    return Iterators.from(() -> chunks.hasNext() ? read(chunks) : null);
  }
}
