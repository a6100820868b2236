package io.sparkcollectives.internal.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Tensor;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class KernelsTest {
  private static final Kernels VECTOR = Kernels.BEST;

  @BeforeAll
  static void needsWideVectors() {
    Assumptions.assumeTrue(VECTOR.addsInPlace(), "this CPU has no 256-bit vectors");
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 7, 15, 16, 17, 63, 1001})
  void sumsEqualThePlainTwins(int n) {
    double[] doubles = new Random(n).doubles(n + 9).toArray();
    float[] floats = Tensor.of(doubles).toFloatArray();
    double[][] doubleSums = new double[2][n + 5];
    float[][] floatSums = new float[2][n + 5];
    for (int i = 0; i < 2; i++) {
      Kernels kernels = i == 0 ? VECTOR : Kernels.PLAIN;
      kernels.add(doubles, 1, doubles, 9, doubleSums[i], 3, n);
      kernels.add(floats, 1, floats, 9, floatSums[i], 3, n);
    }
    assertThat(doubleSums[0]).isEqualTo(doubleSums[1]);
    assertThat(floatSums[0]).isEqualTo(floatSums[1]);
  }

  @Test
  void everyHalfWidensAsInThePlainTwins() {
    short[] all = new short[(1 << 16) + 3];
    IntStream.range(0, all.length).forEach(i -> all[i] = (short) i);
    float[][] wide = new float[4][all.length];
    VECTOR.fromFloat16(all, wide[0], 0, all.length);
    Kernels.PLAIN.fromFloat16(all, wide[1], 0, all.length);
    VECTOR.fromBfloat16(all, wide[2], 0, all.length);
    Kernels.PLAIN.fromBfloat16(all, wide[3], 0, all.length);
    assertThat(wide[0]).isEqualTo(wide[1]);
    assertThat(wide[2]).isEqualTo(wide[3]);
  }

  /**
   * Every pattern of the upper 20 bits, which takes in all ties, with the floats on either side.
   */
  @Test
  void floatsNarrowAsInThePlainTwins() {
    float[] floats = new float[(3 << 20) + 5];
    IntStream.range(0, floats.length)
        .forEach(i -> floats[i] = Float.intBitsToFloat(((i / 3) << 12) + i % 3 - 1));
    short[][] narrow = new short[4][floats.length];
    VECTOR.toFloat16(floats, narrow[0], 0, floats.length);
    Kernels.PLAIN.toFloat16(floats, narrow[1], 0, floats.length);
    VECTOR.toBfloat16(floats, narrow[2], 0, floats.length);
    Kernels.PLAIN.toBfloat16(floats, narrow[3], 0, floats.length);
    assertThat(Arrays.mismatch(narrow[0], narrow[1])).isEqualTo(-1);
    assertThat(Arrays.mismatch(narrow[2], narrow[3])).isEqualTo(-1);
  }
}
