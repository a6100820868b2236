package io.sparkcollectives.internal.storage;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class KernelsTest {
  private static Kernels vector;

  @BeforeAll
  static void load() throws ReflectiveOperationException {
    Assumptions.assumeTrue(
        ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent(),
        "this JVM was started without jdk.incubator.vector");
    vector = Kernels.vector();
  }

  @Test
  void conversionsUseThemOnVectorsOf256BitsOrMore() throws ReflectiveOperationException {
    // By reflection, because javac's warning of an incubating module would fail the build.
    Class<?> shape = Class.forName("jdk.incubator.vector.VectorShape");
    Object preferred = shape.getMethod("preferredShape").invoke(null);
    int bits = (int) shape.getMethod("vectorBitSize").invoke(preferred);
    assertThat(Kernels.BEST).hasSameClassAs(bits >= 256 ? vector : Kernels.PLAIN);
  }

  /** Repeats until the JIT has compiled the loops, which may then swap the operands. */
  @ParameterizedTest
  @ValueSource(ints = {67, 1001})
  void everyNanOfASumIsJavasOwn(int n) {
    double[] doubles = new double[n];
    float[] floats = new float[n];
    for (int round = 0; round < 20_000; round++) {
      Arrays.fill(doubles, Double.longBitsToDouble(0xFFF8_0000_0000_0001L));
      Arrays.fill(floats, Float.intBitsToFloat(0xFFC0_0001));
      for (Tensor values : List.of(Tensor.of(doubles), Tensor.of(floats))) {
        Tensors.add(Span.of(values), Span.of(values));
      }
      assertThat(Double.doubleToRawLongBits(doubles[round % n])).isEqualTo(0x7FF8L << 48);
      assertThat(Float.floatToRawIntBits(floats[round % n])).isEqualTo(0x7FC0 << 16);
    }
  }

  @Test
  void everyHalfWidensAsInThePlainTwins() {
    short[] all = new short[(1 << 16) + 3];
    IntStream.range(0, all.length).forEach(i -> all[i] = (short) i);
    float[][] wide = new float[4][all.length];
    vector.fromFloat16(all, wide[0], 0, all.length);
    Kernels.PLAIN.fromFloat16(all, wide[1], 0, all.length);
    vector.fromBfloat16(all, wide[2], 0, all.length);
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
    vector.toFloat16(floats, narrow[0], 0, floats.length);
    Kernels.PLAIN.toFloat16(floats, narrow[1], 0, floats.length);
    vector.toBfloat16(floats, narrow[2], 0, floats.length);
    Kernels.PLAIN.toBfloat16(floats, narrow[3], 0, floats.length);
    assertThat(Arrays.mismatch(narrow[0], narrow[1])).isEqualTo(-1);
    assertThat(Arrays.mismatch(narrow[2], narrow[3])).isEqualTo(-1);
  }
}
