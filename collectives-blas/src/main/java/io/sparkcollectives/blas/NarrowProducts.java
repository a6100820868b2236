package io.sparkcollectives.blas;

import java.util.Optional;

/**
 * float64 products of many rows on the heap with a few (k) vectors, all stored end to end. A BLAS
 * would spend more time on copying the rows than on multiplying them.
 */
public interface NarrowProducts {
  /** Empty unless the JVM has the Vector API, as under Spark 4, and the CPU 256-bit vectors. */
  static Optional<NarrowProducts> find() {
    try {
      // By reflection, because the class links only on a JVM that has jdk.incubator.vector.
      return Optional.of(
          Class.forName(NarrowProducts.class.getPackageName() + ".VectorProducts")
              .asSubclass(NarrowProducts.class)
              .getDeclaredConstructor()
              .newInstance());
    } catch (ReflectiveOperationException | LinkageError absentOrSlow) {
      return Optional.empty();
    }
  }

  /** products[r · k + c] = row r · vector c, for the rows that start at {@code from} in x. */
  void multiply(
      double[] x, int from, int rows, int width, double[] vectors, int k, double[] products);

  /** Vector c of {@code sums} += Σ over the rows r of factors[r · k + c] · row r. */
  void addBack(double[] x, int from, int rows, int width, double[] factors, int k, double[] sums);
}
