package io.sparkcollectives.internal.storage;

/** Converts FLOAT16 and BFLOAT16 bit patterns to and from floats, which Java 17 cannot. */
public final class HalfFloats {
  private HalfFloats() {}

  public static float fromFloat16(short bits) {
    int sign = (bits & 0x8000) << 16;
    int magnitude = bits & 0x7FFF;
    if (magnitude >= 0x7C00) {
      return Float.intBitsToFloat(sign | 0x7F800000 | (magnitude << 13));
    }
    int widened =
        magnitude < 0x400
            ? Float.floatToRawIntBits(magnitude * 0x1p-24f)
            : (magnitude << 13) + ((127 - 15) << 23);
    return Float.intBitsToFloat(sign | widened);
  }

  public static short toFloat16(float value) {
    int bits = Float.floatToRawIntBits(value);
    int sign = (bits >>> 16) & 0x8000;
    int magnitude = bits & 0x7FFFFFFF;
    float size = Math.abs(value);
    if (!(size < 65520f)) {
      return (short) (sign | (Float.isNaN(value) ? 0x7E00 : 0x7C00));
    }
    if (size < 0x1p-14f) {
      return (short) (sign | (int) Math.rint(size * 0x1p24f));
    }
    return (short) (sign | dropBits(magnitude - ((127 - 15) << 23), 13));
  }

  public static float fromBfloat16(short bits) {
    return Float.intBitsToFloat(bits << 16);
  }

  public static short toBfloat16(float value) {
    return (short) (Float.isNaN(value) ? 0x7FC0 : dropBits(Float.floatToRawIntBits(value), 16));
  }

  /** Shifts right, rounding to nearest even. */
  private static int dropBits(int bits, int dropped) {
    return (bits + (1 << (dropped - 1)) - 1 + ((bits >>> dropped) & 1)) >>> dropped;
  }

  /** Narrows so that rounding the result to 16 bits equals rounding the value itself. */
  public static float roundToOdd(double value) {
    float nearest = (float) value;
    return oddNeighbour(nearest, Double.compare(Math.abs(value), Math.abs(nearest)));
  }

  public static float roundLongToOdd(long value) {
    float nearest = (float) value;
    // 2^63 is the one float that a long rounds to but cannot hold.
    int side = nearest == 0x1p63f ? -1 : Long.compare(value, (long) nearest) * Long.signum(value);
    return oddNeighbour(nearest, side);
  }

  /** {@code side} is positive if the exact value is further from zero than {@code nearest}. */
  private static float oddNeighbour(float nearest, int side) {
    int bits = Float.floatToRawIntBits(nearest);
    return Float.intBitsToFloat((bits & 1) == 1 ? bits : bits + Integer.signum(side));
  }
}
