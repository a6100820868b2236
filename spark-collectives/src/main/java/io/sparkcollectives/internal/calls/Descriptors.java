package io.sparkcollectives.internal.calls;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Shapes;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Tensors;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/**
 * A tensor's type and shape as a fixed number of ints, for the calls in which peers must learn
 * them.
 */
final class Descriptors {
  static final int LENGTH = 2 + Shapes.MAX_DIMENSIONS;

  private Descriptors() {}

  static Span of(List<Tensor> tensors) {
    int[] all = new int[tensors.size() * LENGTH];
    for (int i = 0; i < tensors.size(); i++) {
      int[] shape = tensors.get(i).shape();
      all[i * LENGTH] = tensors.get(i).elementType().ordinal();
      all[i * LENGTH + 1] = shape.length;
      System.arraycopy(shape, 0, all, i * LENGTH + 2, shape.length);
    }
    return Tensors.span(Tensor.of(all));
  }

  static Span blank(int count) {
    return Span.allocate(ElementType.INT32, count * LENGTH);
  }

  static Span entry(Span all, int index) {
    return all.slice(index * LENGTH, LENGTH);
  }

  static ElementType type(Span all, int index) {
    return ElementType.values()[Tensors.of(entry(all, index)).toIntArray()[0]];
  }

  static int[] shape(Span all, int index) {
    int[] entry = Tensors.of(entry(all, index)).toIntArray();
    return Arrays.copyOfRange(
        entry, 2, 2 + Objects.checkIndex(entry[1], Shapes.MAX_DIMENSIONS + 1));
  }

  /** Zeros as each entry describes them. */
  static List<Tensor> allocate(Span all) {
    return IntStream.range(0, all.count() / LENGTH)
        .mapToObj(i -> Tensor.zeros(type(all, i), shape(all, i)))
        .toList();
  }
}
