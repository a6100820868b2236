package io.sparkcollectives.internal.memory;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Tensor;
import java.util.Arrays;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The internals' way into a Tensor, which keeps its storage out of the public API. */
public final class Tensors {
  private static @Nullable Function<Tensor, Span> opener;
  private static @Nullable BiFunction<Span, int[], Tensor> factory;

  private Tensors() {}

  /** Called once, as the Tensor class loads. */
  public static void install(Function<Tensor, Span> open, BiFunction<Span, int[], Tensor> make) {
    opener = open;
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

  public static String describe(Tensor tensor) {
    return tensor.elementType() + Arrays.toString(tensor.shape());
  }
}
