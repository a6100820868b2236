package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Fingerprint;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.ToDoubleFunction;

/** Seeded operands for the tests of the operators. */
final class Cases {
  static final List<ElementType> TYPES =
      List.of(ElementType.FLOAT16, ElementType.BFLOAT16, ElementType.FLOAT32, ElementType.FLOAT64);

  /** Integers whose sums float32 holds exactly, but 16 bits do not. */
  static double value(long seed, int... at) {
    return new SplittableRandom(seed * 31 + Fingerprint.of(at)).nextInt(-30, 31);
  }

  static Tensor filled(ElementType type, ToDoubleFunction<int[]> element, int... shape) {
    double[] values = new double[Arrays.stream(shape).reduce(1, Math::multiplyExact)];
    for (int i = 0; i < values.length; i++) {
      int[] at = new int[shape.length];
      for (int axis = shape.length - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
        at[axis] = rest % shape[axis];
      }
      values[i] = element.applyAsDouble(at);
    }
    return Tensor.of(values, shape).to(type);
  }

  static ElementType biasType(ElementType type) {
    return type == ElementType.BFLOAT16 ? ElementType.FLOAT32 : type;
  }

  static LocalGroup group(int ranks, Random random) {
    return LocalGroup.of(ranks)
        .option("transport", random.nextBoolean() ? "tcp" : "auto")
        .option("internal.tileRows", String.valueOf(random.nextInt(4) * 3))
        .option("internal.matmul", random.nextInt(4) == 0 ? "breeze" : "native");
  }

  static Tensor floats(int... shape) {
    return Tensor.zeros(ElementType.FLOAT32, shape);
  }

  /** Equal but for a few last places of the type. */
  static void assertClose(Tensor found, Tensor expected) {
    assertThat(Tensors.describe(found)).isEqualTo(Tensors.describe(expected));
    double precision =
        switch (found.elementType()) {
          case FLOAT16 -> 2e-3;
          case BFLOAT16 -> 2e-2;
          case FLOAT32 -> 2e-6;
          default -> 1e-14;
        };
    double[] values = found.toDoubleArray();
    double[] wanted = expected.toDoubleArray();
    for (int i = 0; i < values.length; i++) {
      assertThat(values[i]).isCloseTo(wanted[i], within(precision * (0.1 + Math.abs(wanted[i]))));
    }
  }

  private Cases() {}
}
