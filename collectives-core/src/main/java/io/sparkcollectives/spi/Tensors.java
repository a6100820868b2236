package io.sparkcollectives.spi;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.Strides;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Checks;
import java.util.Arrays;
import java.util.List;

/** Shapes, copies and sums of tensors, as operators need them. */
public final class Tensors {
  private Tensors() {}

  /** Adds the values to the target, which has the same type and length, element by element. */
  public static void add(Span target, Span values) {
    Arithmetic.SUM.combine(target, values, target);
  }

  public static int rows(Tensor tensor) {
    return tensor.shape()[0];
  }

  public static int rowSize(Tensor tensor) {
    return Shapes.rowSize(tensor.shape());
  }

  /** Zeros with the type and trailing dimensions of the model. */
  public static Tensor zerosLike(Tensor model, long rows) {
    require(
        rows <= Integer.MAX_VALUE, "The result would have %d rows; the limit is 2^31 - 1.", rows);
    return Tensor.zeros(model.elementType(), Shapes.withRows(model.shape(), (int) rows));
  }

  /** Checks that an argument has this many dimensions, and returns its shape. */
  public static int[] shapeWith(int dimensions, Tensor tensor, String name) {
    int[] shape = Checks.present(tensor, name).shape();
    if (shape.length != dimensions) {
      throw Checks.badArgument(
          "%s has shape %s; expected %d dimension%s.",
          name, Arrays.toString(shape), dimensions, dimensions == 1 ? "" : "s");
    }
    return shape;
  }

  /** A copy with the last two axes swapped. */
  public static Tensor transposed(Tensor tensor) {
    int[] shape = tensor.shape();
    int rows = shape[shape.length - 2];
    int columns = shape[shape.length - 1];
    shape[shape.length - 2] = columns;
    shape[shape.length - 1] = rows;
    Span source = Span.of(tensor);
    if (source.count() == rows * columns) {
      return Strides.gather(source, 0, columns, 1, rows, columns).asTensor(shape);
    }
    Span copy = Span.allocate(source.type(), source.count());
    for (int at = 0; at < copy.count(); at += rows * columns) {
      Strides.gather(source.slice(at, rows * columns), 0, columns, 1, rows, columns)
          .copyTo(0, copy, at, rows * columns);
    }
    return copy.asTensor(shape);
  }

  /** Concatenates all elements into one dimension of the given type. */
  public static Tensor join(ElementType type, List<Tensor> parts) {
    Tensor whole = zerosLike(Tensor.zeros(type, 0), parts.stream().mapToLong(Tensor::size).sum());
    int at = 0;
    for (Tensor part : parts) {
      Span.of(part).copyTo(0, Span.of(whole), at, (int) part.size());
      at += (int) part.size();
    }
    return whole;
  }

  /** Copies {@code rows} runs of {@code width} elements, converting to the target's type. */
  public static void copyRows(
      Span source,
      int from,
      int sourceStride,
      Span target,
      int to,
      int targetStride,
      int rows,
      int width) {
    if (sourceStride == width && targetStride == width) {
      source.copyTo(from, target, to, rows * width);
      return;
    }
    for (int row = 0; row < rows; row++) {
      source.copyTo(from + row * sourceStride, target, to + row * targetStride, width);
    }
  }

  public static String describe(Tensor tensor) {
    return tensor.elementType() + Arrays.toString(tensor.shape());
  }
}
