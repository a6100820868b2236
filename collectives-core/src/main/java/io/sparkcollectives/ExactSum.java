package io.sparkcollectives;

/** Sums longs over ranks as two 32-bit halves, which cannot overflow on the way. */
final class ExactSum {
  private static final long LOW_HALF = 0xFFFF_FFFFL;

  private ExactSum() {}

  static Tensor split(long value) {
    return Tensor.of(new long[] {value >> Integer.SIZE, value & LOW_HALF});
  }

  static long join(Tensor summedHalves) {
    long[] halves = summedHalves.toLongArray();
    long high = halves[0] + (halves[1] >> Integer.SIZE);
    if (high != (int) high) {
      throw new ArithmeticException(
          "The sum of the ranks' values does not fit a long. Sum them as doubles.");
    }
    return high << Integer.SIZE | (halves[1] & LOW_HALF);
  }
}
