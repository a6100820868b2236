package io.sparkcollectives.blas.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import java.nio.FloatBuffer;
import java.util.SplittableRandom;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Compares products on packed weights with plain loops, for shapes that end inside a panel. */
@EnabledOnOs(OS.LINUX)
class OneDnnDeviceTest {
  private static final int[] LENGTHS = {1, 17, 200, 1024, 4100};
  private static final int[] WIDTHS = {1, 32, 33, 64, 70, 129};
  private static final int[] ROWS = {1, 5, 35};

  private final SplittableRandom random = new SplittableRandom(1);

  @BeforeAll
  static void load() {
    OneDnnDevice.load().close();
  }

  @ParameterizedTest
  @CsvSource({"FLOAT32, 1", "FLOAT32, 4", "BFLOAT16, 1", "BFLOAT16, 4"})
  void productsEqualPlainLoops(ElementType type, int cores) {
    for (int k : LENGTHS) {
      for (int n : WIDTHS) {
        try (Device device = new OneDnnDevice(type, cores)) {
          compare(device, k, n);
        }
      }
    }
  }

  private void compare(Device device, int k, int n) {
    float[] weight = values(k * n);
    Device.MatMul product = device.prepare(Tensor.of(weight, k, n), 256);
    for (int rows : ROWS) {
      float[] x = values(rows * k);
      float[] expected = new float[rows * n];
      for (int i = 0; i < x.length; i++) {
        for (int column = 0; column < n; column++) {
          expected[i / k * n + column] += x[i] * weight[i % k * n + column];
        }
      }
      Device.Buffer input = device.allocate(device.inputType(), x.length);
      Device.Buffer y = device.allocate(ElementType.FLOAT32, expected.length);
      Span.of(Tensor.of(x, rows, k)).copyTo(input.span());
      product.run(input, rows, y, 0);
      assertThat(y.span().asTensor().asFloatBuffer().mismatch(FloatBuffer.wrap(expected)))
          .as("the first wrong element of %d x %d by %d x %d", rows, k, k, n)
          .isEqualTo(-1);
    }
  }

  /** Small whole numbers, whose sums are exact in any order. */
  private float[] values(int count) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = (float) random.nextInt(-9, 10);
    }
    return values;
  }
}
