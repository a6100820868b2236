package io.sparkcollectives.internal.storage;

import org.slf4j.LoggerFactory;

/**
 * The conversions that the Vector API does better than the JIT alone. These are their plain twins,
 * which give the same bits and run where the JVM was started without it, as Spark 3.5 starts them.
 *
 * <p>Sums are not among them: until the JIT has compiled it, such a loop is tens of times slower
 * than a plain one, and a job's first seconds would pay for that.
 */
public class Kernels {
  static final Kernels PLAIN = new Kernels();
  public static final Kernels BEST = load();

  /** By reflection, because the class links only on a JVM that has jdk.incubator.vector. */
  static Kernels vector() throws ReflectiveOperationException {
    return Class.forName(Kernels.class.getPackageName() + ".VectorKernels")
        .asSubclass(Kernels.class)
        .getDeclaredConstructor()
        .newInstance();
  }

  private static Kernels load() {
    try {
      Kernels vector = vector();
      return vector.suitsThisCpu() ? vector : PLAIN;
    } catch (ReflectiveOperationException | LinkageError e) {
      LoggerFactory.getLogger(Kernels.class)
          .debug("Conversions use plain loops, for want of jdk.incubator.vector: {}", e.toString());
      return PLAIN;
    }
  }

  boolean suitsThisCpu() {
    return true;
  }

  /** Converts the first {@code n} values: FLOAT16 if {@code float16}, else BFLOAT16. */
  public final void widen(boolean float16, short[] in, float[] out, int n) {
    if (float16) {
      fromFloat16(in, out, 0, n);
    } else {
      fromBfloat16(in, out, 0, n);
    }
  }

  /** The inverse of {@link #widen}. */
  public final void narrow(boolean float16, float[] in, short[] out, int n) {
    if (float16) {
      toFloat16(in, out, 0, n);
    } else {
      toBfloat16(in, out, 0, n);
    }
  }

  void fromFloat16(short[] in, float[] out, int from, int to) {
    for (int i = from; i < to; i++) {
      out[i] = Halves.fromFloat16(in[i]);
    }
  }

  void fromBfloat16(short[] in, float[] out, int from, int to) {
    for (int i = from; i < to; i++) {
      out[i] = Halves.fromBfloat16(in[i]);
    }
  }

  void toFloat16(float[] in, short[] out, int from, int to) {
    for (int i = from; i < to; i++) {
      out[i] = Halves.toFloat16(in[i]);
    }
  }

  void toBfloat16(float[] in, short[] out, int from, int to) {
    for (int i = from; i < to; i++) {
      out[i] = Halves.toBfloat16(in[i]);
    }
  }
}
