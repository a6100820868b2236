package io.sparkcollectives.blas;

import java.util.Optional;

/**
 * float64 products of rows on the heap with a few vectors, which lie end to end. A BLAS spends more
 * time on copying such rows than on multiplying them.
 */
public interface NarrowProducts {
  /**
   * Present where the JVM has the Vector API, as Spark 4 starts it, and the processor suits that.
   */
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

  /** Vector c of the sums += Σ over the rows of factors[r · k + c] · row r. */
  void addBack(double[] x, int from, int rows, int width, double[] factors, int k, double[] sums);
}
