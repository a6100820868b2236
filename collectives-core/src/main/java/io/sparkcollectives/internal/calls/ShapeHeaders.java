package io.sparkcollectives.internal.calls;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.objects.TensorBytes;
import java.util.List;
import java.util.stream.IntStream;

/** Types and shapes of tensors as fixed-length headers, for calls whose peers must learn them. */
final class ShapeHeaders {
  private static final int LENGTH = TensorBytes.HEADER_INTS;

  private ShapeHeaders() {}

  static Span of(List<Tensor> tensors) {
    int[] all = new int[tensors.size() * LENGTH];
    for (int i = 0; i < tensors.size(); i++) {
      int[] header = TensorBytes.header(tensors.get(i));
      System.arraycopy(header, 0, all, i * LENGTH, header.length);
    }
    return Span.of(Tensor.of(all));
  }

  static Span blank(int count) {
    return Span.allocate(ElementType.INT32, count * LENGTH);
  }

  static int[] header(Span all, int index) {
    return all.slice(index * LENGTH, LENGTH).asTensor().toIntArray();
  }

  /** Allocates a tensor of zeros for each header. */
  static List<Tensor> allocate(Span all) {
    return IntStream.range(0, all.count() / LENGTH)
        .mapToObj(i -> header(all, i))
        .map(header -> Tensor.zeros(TensorBytes.type(header), TensorBytes.shape(header)))
        .toList();
  }
}
