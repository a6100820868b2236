package io.sparkcollectives.internal.storage;

import org.slf4j.LoggerFactory;

/**
 * Converts arrays of 16-bit floats with plain loops. The subclass VectorKernels gives the same bits
 * faster, on a JVM that was started with the Vector API; Spark 3.5 starts none so.
 *
 * <p>Sums do not use the Vector API: until the JIT has compiled it, such a loop is tens of times
 * slower than a plain one, and a job's first seconds would pay for that.
 */
public class Kernels {
  static final Kernels PLAIN = new Kernels();
  public static final Kernels BEST = load();

  /** Loads VectorKernels by reflection, because it links only with jdk.incubator.vector. */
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
      out[i] = HalfFloats.fromFloat16(in[i]);
    }
  }

  void fromBfloat16(short[] in, float[] out, int from, int to) {
    for (int i = from; i < to; i++) {
      out[i] = HalfFloats.fromBfloat16(in[i]);
    }
  }

  void toFloat16(float[] in, short[] out, int from, int to) {
    for (int i = from; i < to; i++) {
      out[i] = HalfFloats.toFloat16(in[i]);
    }
  }

  void toBfloat16(float[] in, short[] out, int from, int to) {
    for (int i = from; i < to; i++) {
      out[i] = HalfFloats.toBfloat16(in[i]);
    }
  }
}
