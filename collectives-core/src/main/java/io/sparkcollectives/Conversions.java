package io.sparkcollectives;

import io.sparkcollectives.internal.storage.HalfFloats;
import io.sparkcollectives.internal.storage.Kernels;

/** Copies elements from one type to another, rounding once, to nearest even. */
final class Conversions {
  private Conversions() {}

  static void convert(Storage source, int from, Storage target, int to, int count) {
    ScratchArrays scratch = ScratchArrays.own();
    Storage in = scratch.left(source.type());
    Storage out = scratch.right(target.type());
    for (int done = 0, n; done < count; done += n) {
      n = Math.min(ScratchArrays.LENGTH, count - done);
      source.copyTo(from + done, in, 0, n);
      convertChunk(in, out, n, scratch);
      out.copyTo(0, target, to + done, n);
    }
  }

  /** Widens without loss to long, float or double, and rounds from there. */
  private static void convertChunk(Storage in, Storage out, int n, ScratchArrays scratch) {
    switch (in.type()) {
      case INT8, INT32 -> {
        long[] wide = (long[]) scratch.left(ElementType.INT64).array();
        Object narrow = in.array();
        for (int i = 0; i < n; i++) {
          wide[i] = narrow instanceof int[] ints ? ints[i] : ((byte[]) narrow)[i];
        }
        fromLongs(wide, out, n);
      }
      case INT64 -> fromLongs((long[]) in.array(), out, n);
      case FLOAT16, BFLOAT16 -> {
        float[] wide = (float[]) scratch.left(ElementType.FLOAT32).array();
        Kernels.BEST.widen(in.type() == ElementType.FLOAT16, (short[]) in.array(), wide, n);
        fromFloats(wide, out, n, scratch);
      }
      case FLOAT32 -> fromFloats((float[]) in.array(), out, n, scratch);
      case FLOAT64 -> fromDoubles((double[]) in.array(), out, n);
    }
  }

  private static void fromFloats(float[] in, Storage out, int n, ScratchArrays scratch) {
    switch (out.type()) {
      case FLOAT16, BFLOAT16 ->
          Kernels.BEST.narrow(out.type() == ElementType.FLOAT16, in, (short[]) out.array(), n);
      case FLOAT32 -> System.arraycopy(in, 0, out.array(), 0, n);
      default -> {
        double[] wide = (double[]) scratch.left(ElementType.FLOAT64).array();
        for (int i = 0; i < n; i++) {
          wide[i] = in[i];
        }
        fromDoubles(wide, out, n);
      }
    }
  }

  private static void fromDoubles(double[] in, Storage out, int n) {
    Object array = out.array();
    if (array instanceof double[] doubles) {
      System.arraycopy(in, 0, doubles, 0, n);
    } else if (array instanceof float[] floats) {
      for (int i = 0; i < n; i++) {
        floats[i] = (float) in[i];
      }
    } else {
      for (int i = 0; i < n; i++) {
        switch (out.type()) {
          case INT8 -> ((byte[]) array)[i] = (byte) Math.rint(in[i]);
          case INT32 -> ((int[]) array)[i] = (int) Math.rint(in[i]);
          case INT64 -> ((long[]) array)[i] = (long) Math.rint(in[i]);
          default -> ((short[]) array)[i] = half(out.type(), HalfFloats.roundToOdd(in[i]));
        }
      }
    }
  }

  private static void fromLongs(long[] in, Storage out, int n) {
    Object array = out.array();
    for (int i = 0; i < n; i++) {
      switch (out.type()) {
        case INT8 -> ((byte[]) array)[i] = (byte) in[i];
        case INT32 -> ((int[]) array)[i] = (int) in[i];
        case INT64 -> ((long[]) array)[i] = in[i];
        case FLOAT16, BFLOAT16 ->
            ((short[]) array)[i] = half(out.type(), HalfFloats.roundLongToOdd(in[i]));
        case FLOAT32 -> ((float[]) array)[i] = (float) in[i];
        case FLOAT64 -> ((double[]) array)[i] = (double) in[i];
      }
    }
  }

  private static short half(ElementType type, float value) {
    return type == ElementType.FLOAT16 ? HalfFloats.toFloat16(value) : HalfFloats.toBfloat16(value);
  }
}
