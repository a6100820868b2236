package io.sparkcollectives.blas;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.SplittableRandom;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares the Vector API's products with plain loops, for every remainder of rows and vectors. */
class NarrowProductsTest {
  private static final int OFFSET = 3;
  private static NarrowProducts products;

  private final SplittableRandom random = new SplittableRandom(1);

  @BeforeAll
  static void load() throws ReflectiveOperationException {
    Assumptions.assumeTrue(
        ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent(),
        "this JVM was started without jdk.incubator.vector");
    // By reflection, because javac's warning of an incubating module would fail the build.
    Class<?> shape = Class.forName("jdk.incubator.vector.VectorShape");
    Object preferred = shape.getMethod("preferredShape").invoke(null);
    int bits = (int) shape.getMethod("vectorBitSize").invoke(preferred);
    assertThat(NarrowProducts.find().isPresent()).isEqualTo(bits >= 256);
    Assumptions.assumeTrue(bits >= 256, "this processor has no vectors of 256 bits");
    products = NarrowProducts.find().orElseThrow();
  }

  /** Small whole numbers, whose sums are exact in any order. */
  private double[] values(int count) {
    return random.ints(count, 1, 20).asDoubleStream().toArray();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3, 4, 7, 8, 9, 16, 67})
  void bothProductsEqualPlainLoops(int width) {
    for (int rows = 0; rows <= 9; rows++) {
      for (int k = 1; k <= 5; k++) {
        compare(rows, width, k);
      }
    }
  }

  private void compare(int rows, int width, int k) {
    double[] x = values(OFFSET + rows * width);
    double[] vectors = values(k * width);
    double[] factors = values(rows * k);
    double[] sums = values(k * width);
    double[] expectedDots = new double[rows * k];
    double[] expectedSums = sums.clone();
    for (int r = 0; r < rows; r++) {
      for (int c = 0; c < k; c++) {
        for (int j = 0; j < width; j++) {
          expectedDots[r * k + c] += x[OFFSET + r * width + j] * vectors[c * width + j];
          expectedSums[c * width + j] += factors[r * k + c] * x[OFFSET + r * width + j];
        }
      }
    }
    double[] dots = values(rows * k);
    products.multiply(x, OFFSET, rows, width, vectors, k, dots);
    products.addBack(x, OFFSET, rows, width, factors, k, sums);
    assertThat(dots).as("dots of %d rows and %d vectors", rows, k).isEqualTo(expectedDots);
    assertThat(sums).as("sums of %d rows and %d vectors", rows, k).isEqualTo(expectedSums);
  }
}
