package io.sparkcollectives.internal.memory;

/** {@code a[i] = a[i] ⊕ b[i]}. The common reducers have a loop each, which the JIT vectorises. */
final class Loops {
  private Loops() {}

  static void apply(Arithmetic op, float[] a, float[] b, int n) {
    switch (op) {
      case SUM -> {
        for (int i = 0; i < n; i++) {
          a[i] += b[i];
        }
      }
      default -> {
        for (int i = 0; i < n; i++) {
          a[i] = (float) op.applyToDoubles(a[i], b[i]);
        }
      }
    }
  }

  static void apply(Arithmetic op, double[] a, double[] b, int n) {
    switch (op) {
      case SUM -> {
        for (int i = 0; i < n; i++) {
          a[i] += b[i];
        }
      }
      default -> {
        for (int i = 0; i < n; i++) {
          a[i] = op.applyToDoubles(a[i], b[i]);
        }
      }
    }
  }

  static void apply(Arithmetic op, int[] a, int[] b, int n) {
    switch (op) {
      case SUM -> {
        for (int i = 0; i < n; i++) {
          a[i] += b[i];
        }
      }
      case BOR -> {
        for (int i = 0; i < n; i++) {
          a[i] |= b[i];
        }
      }
      default -> {
        for (int i = 0; i < n; i++) {
          a[i] = (int) op.apply(a[i], b[i]);
        }
      }
    }
  }

  static void apply(Arithmetic op, long[] a, long[] b, int n) {
    switch (op) {
      case SUM -> {
        for (int i = 0; i < n; i++) {
          a[i] += b[i];
        }
      }
      case BOR -> {
        for (int i = 0; i < n; i++) {
          a[i] |= b[i];
        }
      }
      default -> {
        for (int i = 0; i < n; i++) {
          a[i] = op.apply(a[i], b[i]);
        }
      }
    }
  }

  static void apply(Arithmetic op, byte[] a, byte[] b, int n) {
    switch (op) {
      case SUM -> {
        for (int i = 0; i < n; i++) {
          a[i] = (byte) (a[i] + b[i]);
        }
      }
      case BOR -> {
        for (int i = 0; i < n; i++) {
          a[i] |= b[i];
        }
      }
      default -> {
        for (int i = 0; i < n; i++) {
          a[i] = (byte) op.apply(a[i], b[i]);
        }
      }
    }
  }
}
