package io.sparkcollectives.spi;

import static io.sparkcollectives.spi.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Shapes;
import io.sparkcollectives.internal.memory.Strides;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The way from a Tensor to its memory and back. The two classes need each other, and must: Java
 * cannot open a member to one other package, so Tensor hands its private parts over as it loads.
 */
public final class Tensors {
  public static final int MAX_DIMENSIONS = Shapes.MAX_DIMENSIONS;
  private static @Nullable Function<Tensor, Span> opener;
  private static @Nullable Function<Tensor, int[]> shaper;
  private static @Nullable BiFunction<Span, int[], Tensor> factory;

  private Tensors() {}

  /** Called once, as the Tensor class loads. */
  public static void install(
      Function<Tensor, Span> open,
      Function<Tensor, int[]> shape,
      BiFunction<Span, int[], Tensor> make) {
    opener = open;
    shaper = shape;
    factory = make;
  }

  public static Span span(Tensor tensor) {
    return requireNonNull(opener).apply(tensor);
  }

  /** Wraps the span; no shape means one dimension. */
  public static Tensor of(Span span, int... shape) {
    if (factory == null) {
      Tensor.zeros(span.type(), 0); // Loads the class.
    }
    return requireNonNull(factory)
        .apply(span, shape.length == 0 ? new int[] {span.count()} : shape);
  }

  /** Allocates nothing. */
  public static boolean hasShape(Tensor tensor, int[] shape) {
    return Arrays.equals(requireNonNull(shaper).apply(tensor), shape);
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

  /** The shape of an argument that must have this many dimensions. */
  public static int[] shapeWith(int dimensions, Tensor tensor, String name) {
    int[] shape = Checks.present(tensor, name).shape();
    require(
        shape.length == dimensions,
        "%s has shape %s; expected %d %s.",
        name,
        Arrays.toString(shape),
        dimensions,
        dimensions == 1 ? "dimension" : "dimensions");
    return shape;
  }

  /** A copy with the last two axes swapped. */
  public static Tensor transposed(Tensor tensor) {
    int[] shape = tensor.shape();
    int rows = shape[shape.length - 2];
    int columns = shape[shape.length - 1];
    shape[shape.length - 2] = columns;
    shape[shape.length - 1] = rows;
    Span source = span(tensor);
    if (source.count() == rows * columns) {
      return of(Strides.gather(source, 0, columns, 1, rows, columns), shape);
    }
    Span copy = Span.allocate(source.type(), source.count());
    for (int at = 0; at < copy.count(); at += rows * columns) {
      Strides.gather(source.slice(at, rows * columns), 0, columns, 1, rows, columns)
          .copyTo(0, copy, at, rows * columns);
    }
    return of(copy, shape);
  }

  /** All elements end to end, in one dimension of the given type. */
  public static Tensor join(ElementType type, List<Tensor> parts) {
    Tensor whole = zerosLike(Tensor.zeros(type, 0), parts.stream().mapToLong(Tensor::size).sum());
    int at = 0;
    for (Tensor part : parts) {
      span(part).copyTo(0, span(whole), at, (int) part.size());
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
