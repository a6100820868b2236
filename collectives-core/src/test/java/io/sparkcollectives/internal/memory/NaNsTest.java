package io.sparkcollectives.internal.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.ScratchArrays;
import org.junit.jupiter.api.Test;

class NaNsTest {
  @Test
  void aLoneNanIsFoundAnywhereInAChunk() {
    int n = ScratchArrays.LENGTH;
    for (int at = 0; at < n; at++) {
      float[] floats = new float[n];
      double[] doubles = new double[n];
      floats[at] = Float.intBitsToFloat(-1);
      doubles[at] = Double.longBitsToDouble(-1);
      ReductionLoops.apply(Arithmetic.SUM, floats, new float[n], n);
      ReductionLoops.apply(Arithmetic.SUM, doubles, new double[n], n);
      assertThat(Float.floatToRawIntBits(floats[at])).isEqualTo(0x7FC0 << 16);
      assertThat(Double.doubleToRawLongBits(doubles[at])).isEqualTo(0x7FF8L << 48);
    }
  }
}
