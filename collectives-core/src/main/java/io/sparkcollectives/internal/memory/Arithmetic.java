package io.sparkcollectives.internal.memory;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.ScratchArrays;
import io.sparkcollectives.Span;
import io.sparkcollectives.Storage;
import io.sparkcollectives.internal.storage.Kernels;
import io.sparkcollectives.internal.util.Checks;

/** The built-in reducers. AVG is a SUM between the two steps of a {@link MeanEncoding}. */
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
  public void combine(Span left, Span right, Span into) {
    combine(
        left.storage(),
        left.offset(),
        right.storage(),
        right.offset(),
        into.storage(),
        into.offset(),
        into.count(),
        false);
  }

  /**
   * Combines any range of elements without allocating. The operands' order does not affect the
   * result. {@code alsoRight} writes the result over the right operand too.
   */
  public void combine(
      Storage left,
      int atLeft,
      Storage right,
      int atRight,
      Storage into,
      int atInto,
      int count,
      boolean alsoRight) {
    ScratchArrays scratch = ScratchArrays.own();
    ElementType type = into.type();
    Storage a = scratch.left(type);
    Storage b = scratch.right(type);
    for (int done = 0, n; done < count; done += n) {
      n = Math.min(ScratchArrays.LENGTH, count - done);
      left.copyTo(atLeft + done, a, 0, n);
      right.copyTo(atRight + done, b, 0, n);
      combineChunks(a, b, n, scratch);
      if (alsoRight) {
        a.copyTo(0, right, atRight + done, n);
      }
      a.copyTo(0, into, atInto + done, n);
    }
  }

  private void combineChunks(Storage a, Storage b, int n, ScratchArrays scratch) {
    switch (a.type()) {
      case INT8 -> ReductionLoops.apply(this, (byte[]) a.array(), (byte[]) b.array(), n);
      case INT32 -> ReductionLoops.apply(this, (int[]) a.array(), (int[]) b.array(), n);
      case INT64 -> ReductionLoops.apply(this, (long[]) a.array(), (long[]) b.array(), n);
      case FLOAT16, BFLOAT16 -> combineHalves(a, b, n, scratch);
      case FLOAT32 -> ReductionLoops.apply(this, (float[]) a.array(), (float[]) b.array(), n);
      case FLOAT64 -> ReductionLoops.apply(this, (double[]) a.array(), (double[]) b.array(), n);
    }
  }

  private void combineHalves(Storage a, Storage b, int n, ScratchArrays scratch) {
    float[] left = (float[]) scratch.left(ElementType.FLOAT32).array();
    float[] right = (float[]) scratch.right(ElementType.FLOAT32).array();
    boolean float16 = a.type() == ElementType.FLOAT16;
    Kernels.BEST.widen(float16, (short[]) a.array(), left, n);
    Kernels.BEST.widen(float16, (short[]) b.array(), right, n);
    ReductionLoops.apply(this, left, right, n);
    Kernels.BEST.narrow(float16, left, (short[]) a.array(), n);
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

  /** Divides the values into {@code into}, which may be the same span. Integers round to zero. */
  public static void divide(Span values, double divisor, Span into) {
    boolean integers = values.type().isInteger();
    Span wide = ScratchArrays.own().wide(integers);
    Object array = wide.array();
    for (int done = 0, n; done < values.count(); done += n) {
      n = Math.min(ScratchArrays.LENGTH, values.count() - done);
      values.copyTo(done, wide, 0, n);
      for (int i = 0; i < n; i++) {
        if (integers) {
          ((long[]) array)[i] /= (long) divisor;
        } else {
          ((double[]) array)[i] /= divisor;
        }
      }
      wide.copyTo(0, into, done, n);
    }
  }
}
