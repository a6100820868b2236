package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.OperatorSpec.FusedActivation;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Applies an activation. All but ReLU have the form {@code v · sigmoid(v · (a + b · v²))}. */
public final class ActivationKernel {
  /** Values per chunk: few enough to stay in the L1 cache between the passes. */
  private static final int CHUNK = 1024;

  /** Caps |v|, so that infinity gives no NaN. The sigmoid is 0 or 1 long before the cap. */
  private static final float CAP = 1000;

  private static final double GELU_SCALE = 2 * Math.sqrt(2 / Math.PI);

  private final FusedActivation activation;
  private final double linear;
  private final double cubic;
  private final float[] values = new float[CHUNK];
  private final float[] work = new float[CHUNK];
  private final Span valueSpan = Span.of(Tensor.of(values));
  private final Span workSpan = Span.of(Tensor.of(work));

  public ActivationKernel(FusedActivation activation) {
    this.activation = activation;
    this.linear =
        switch (activation) {
          case GELU -> GELU_SCALE;
          case FAST_GELU -> 1.702;
          default -> 1;
        };
    this.cubic = activation == FusedActivation.GELU ? GELU_SCALE * 0.044715 : 0;
  }

  /** {@code out = activation(in) · factors}, in out's type. {@code in} has floats or doubles. */
  public void apply(Span in, @Nullable Span factors, Span out) {
    if (in.type() == ElementType.FLOAT64) {
      double[] all = (double[]) in.copyAs(in.type()).compactArray();
      double[] scales = factors == null ? null : (double[]) factors.compactArray();
      Arrays.setAll(all, i -> applyToDouble(all[i]) * (scales == null ? 1 : scales[i]));
      Span.of(Tensor.of(all)).copyTo(out);
      return;
    }
    for (int at = 0, count; at < in.count(); at += count) {
      count = Math.min(CHUNK, in.count() - at);
      in.copyTo(at, valueSpan, 0, count);
      if (activation == FusedActivation.RELU) {
        rectify(values, count);
      } else if (activation != FusedActivation.NONE) {
        applySigmoidGate(count);
      }
      if (factors != null) {
        factors.copyTo(at, workSpan, 0, count);
        multiply(values, work, count);
      }
      valueSpan.copyTo(0, out, at, count);
    }
  }

  private double applyToDouble(double v) {
    return switch (activation) {
      case NONE -> v;
      case RELU -> Math.max(v, 0);
      default ->
          Double.isInfinite(v) ? Math.max(v, 0) : v / (1 + Math.exp(-v * (linear + cubic * v * v)));
    };
  }

  /**
   * Math.exp would take half as long as the matmul. So this finds {@code u = exp(|g|) - 1} from a
   * series for |g| / 256 and eight doublings, in passes that are short enough for the JIT to
   * vectorise.
   */
  private void applySigmoidGate(int count) {
    scale(values, work, count, (float) (linear / 256), (float) (cubic / 256));
    series(work, count);
    doubleFourTimes(work, count);
    doubleFourTimes(work, count);
    finish(values, work, count);
  }

  private static void scale(float[] v, float[] t, int count, float a, float b) {
    for (int i = 0; i < count; i++) {
      float size = Math.min(Math.abs(v[i]), CAP);
      t[i] = size * (a + b * size * size);
    }
  }

  private static void series(float[] t, int count) {
    for (int i = 0; i < count; i++) {
      float x = t[i];
      t[i] = x + x * x * (0.5f + x * (1f / 6 + x * (1f / 24 + x * (1f / 120))));
    }
  }

  private static void doubleFourTimes(float[] u, int count) {
    for (int i = 0; i < count; i++) {
      float x = u[i];
      x *= x + 2;
      x *= x + 2;
      x *= x + 2;
      u[i] = x * (x + 2);
    }
  }

  private static void finish(float[] v, float[] u, int count) {
    for (int i = 0; i < count; i++) {
      v[i] = Math.max(v[i], 0f) - Math.min(Math.abs(v[i]), CAP) / (2 + u[i]);
    }
  }

  private static void rectify(float[] v, int count) {
    for (int i = 0; i < count; i++) {
      v[i] = Math.max(v[i], 0f);
    }
  }

  private static void multiply(float[] v, float[] factors, int count) {
    for (int i = 0; i < count; i++) {
      v[i] *= factors[i];
    }
  }
}
