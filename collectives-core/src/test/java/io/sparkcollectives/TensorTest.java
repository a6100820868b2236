package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.sparkcollectives.internal.util.JavaObjects;
import java.util.function.IntToDoubleFunction;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TensorTest {
  @Test
  void viewsShareTheArrayAndCopiesDoNot() {
    float[] values = {1, 2, 3, 4, 5, 6};
    Tensor row = Tensor.of(values, 3, 2).slice(1, 2);
    row.reshape(2).asFloatBuffer().put(1, 40);
    row.to(ElementType.FLOAT32).asFloatBuffer().put(0, -1);
    row.toFloatArray()[0] = -1;
    assertThat(values).containsExactly(1, 2, 3, 40, 5, 6);
    assertThat(row).hasToString("FLOAT32[1, 2] [3.0, 40.0]");
  }

  @Test
  void aViewTravelsWithoutTheRestOfItsArray() {
    Tensor view = Tensor.of(LongStream.range(0, 100_000).toArray()).slice(5, 7);
    byte[] bytes = JavaObjects.write(view);
    assertThat(bytes.length).isLessThan(1000);
    assertThat(JavaObjects.read(bytes, Tensor.class).toLongArray()).containsExactly(5, 6);
  }

  /** Every finite value from its definition, and the ties and near-ties between each two. */
  @ParameterizedTest
  @CsvSource({"FLOAT16, 10, 15", "BFLOAT16, 7, 127"})
  void halvesRoundToNearestEven(ElementType type, int fractionBits, int bias) {
    int infinity = (2 * bias + 1) << fractionBits;
    IntToDoubleFunction exact =
        bits -> {
          int exponent = bits >> fractionBits;
          int fraction = bits & ((1 << fractionBits) - 1);
          return Math.scalb(
              (double) (exponent == 0 ? fraction : fraction + (1 << fractionBits)),
              Math.max(exponent, 1) - bias - fractionBits);
        };
    for (int bits = 0; bits < infinity; bits++) {
      double value = exact.applyAsDouble(bits);
      double tie = (value + exact.applyAsDouble(bits + 1)) / 2;
      assertThat(Tensor.ofBits(type, new short[] {(short) bits}).toDoubleArray()[0])
          .isEqualTo(value);
      short[] rounded = new short[5];
      Tensor.of(new double[] {value, Math.nextDown(tie), tie, Math.nextUp(tie), -value})
          .to(type)
          .asShortBuffer()
          .get(rounded);
      assertThat(rounded)
          .containsExactly(bits, bits, bits + bits % 2, bits + 1, (short) (bits | 0x8000));
    }
    assertThat(Tensor.of(new float[] {Float.NaN, Float.NEGATIVE_INFINITY}).to(type).toFloatArray())
        .containsExactly(Float.NaN, Float.NEGATIVE_INFINITY);
  }

  @Test
  void badShapesAreRefused() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.of(new int[5], 2, 3))
        .withMessageContaining("[2, 3] needs 6 elements, but there are 5");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.zeros(ElementType.INT8, 65536, 65536))
        .withMessageContaining("2^31 - 1");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.of(new int[5]).slice(3, 6))
        .withMessageContaining("5 rows");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.of(new int[5]).asFloatBuffer())
        .withMessageContaining("INT32");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> SparseTensor.of(4, new int[] {2, 1}, Tensor.of(new int[2])))
        .withMessageContaining("indices[1] is 1");
  }
}
