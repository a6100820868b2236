package io.sparkcollectives.internal.memory;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.internal.util.Checks;

/** The built-in reducers. AVG is SUM, followed by {@link #divide}. */
public enum Arithmetic implements Combiner {
  SUM,
  PROD,
  MIN,
  MAX,
  BAND,
  BOR,
  BXOR;

  public static Arithmetic of(ReduceOp op, ElementType type) {
    Arithmetic arithmetic = op.equals(ReduceOp.AVG) ? SUM : valueOf(op.name());
    if (arithmetic.compareTo(BAND) >= 0 && !type.isInteger()) {
      throw Checks.badArgument(
          "%s needs integers, but the values are %s. Use SUM, PROD, MIN, MAX or AVG.", op, type);
    }
    return arithmetic;
  }

  @Override
  public boolean isElementwise() {
    return true;
  }

  @Override
  public void combine(Span left, Span right, Span into) {
    Chunks chunks = Chunks.own();
    ElementType type = into.type();
    Storage a = chunks.left(type);
    Storage b = chunks.right(type);
    for (int done = 0; done < into.count(); ) {
      int n = Math.min(Chunks.LENGTH, into.count() - done);
      left.storage().copyTo(left.offset() + done, a, 0, n);
      right.storage().copyTo(right.offset() + done, b, 0, n);
      switch (type) {
        case INT8 -> Loops.apply(this, (byte[]) a.array(), (byte[]) b.array(), n);
        case INT32 -> Loops.apply(this, (int[]) a.array(), (int[]) b.array(), n);
        case INT64 -> Loops.apply(this, (long[]) a.array(), (long[]) b.array(), n);
        case FLOAT16, BFLOAT16 -> combineHalves(a, b, n, chunks);
        case FLOAT32 -> Loops.apply(this, (float[]) a.array(), (float[]) b.array(), n);
        case FLOAT64 -> Loops.apply(this, (double[]) a.array(), (double[]) b.array(), n);
      }
      a.copyTo(0, into.storage(), into.offset() + done, n);
      done += n;
    }
  }

  private void combineHalves(Storage a, Storage b, int n, Chunks chunks) {
    float[] left = (float[]) chunks.left(ElementType.FLOAT32).array();
    float[] right = (float[]) chunks.right(ElementType.FLOAT32).array();
    Conversions.widenHalves(a, left, n);
    Conversions.widenHalves(b, right, n);
    Loops.apply(this, left, right, n);
    Conversions.narrowToHalves(left, a, n);
  }

  public long apply(long a, long b) {
    return switch (this) {
      case SUM -> a + b;
      case PROD -> a * b;
      case MIN -> Math.min(a, b);
      case MAX -> Math.max(a, b);
      case BAND -> a & b;
      case BOR -> a | b;
      case BXOR -> a ^ b;
    };
  }

  public double applyToDoubles(double a, double b) {
    return switch (this) {
      case SUM -> a + b;
      case PROD -> a * b;
      case MIN -> Math.min(a, b);
      case MAX -> Math.max(a, b);
      default -> throw new IllegalStateException(this + " needs integers");
    };
  }

  /** Divides in place; integers round towards zero. */
  public static void divide(Span values, long divisor) {
    boolean integers = values.type().isInteger();
    int length = Math.min(Chunks.LENGTH, values.count());
    Span wide = Span.allocate(integers ? ElementType.INT64 : ElementType.FLOAT64, length);
    Object array = wide.storage().array();
    for (int done = 0; done < values.count(); ) {
      int n = Math.min(length, values.count() - done);
      values.copyTo(done, wide, 0, n);
      for (int i = 0; i < n; i++) {
        if (integers) {
          ((long[]) array)[i] /= divisor;
        } else {
          ((double[]) array)[i] /= (double) divisor;
        }
      }
      wide.copyTo(0, values, done, n);
      done += n;
    }
  }
}
