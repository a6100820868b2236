package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.mc2.Metric;
import java.util.Arrays;
import java.util.List;

/**
 * The bounds that let a rounded product rule a pair out.
 *
 * <p>An item becomes b = scale · (item - centre), and a query becomes a in the same way. Under
 * COSINE both are first made unit vectors, whose distance gives the cosine. Under DOT a is only the
 * query's direction. A query's items are then in the order of a·b + bias, where the bias is -|b|²/2
 * for a distance and 0 for DOT. The matmul gives a·b within {@code error} · |a| · |b|, so each pair
 * has a lower and an upper bound. An item is out once its upper bound is below the lower bounds of
 * k others, by a margin that float64's own rounding of the scores cannot close.
 *
 * <p>Any centre and scale keep that true. Good ones make it sharp for data far from the origin.
 */
final class ScoreBounds {
  /** Vectors with a larger norm might overflow a float. Like NaN, they are never ruled out. */
  private static final double MAX_NORM = 0x1p50;

  /** A margin for all values that a device may flush to zero. */
  private static final double UNDERFLOW = 0x1p-60;

  /** The relative error of rounding the bias to a float, and of adding it. */
  private static final double BIAS_ERROR = 0x1p-20;

  /** A page's items as the matmul takes them, with each one's bias and |b|. */
  static final class Items {
    final Span values;
    final float[] biases;
    final double[] norms;

    private Items(ElementType type, int count, int depth) {
      values = Span.allocate(type, count * depth);
      biases = new float[count];
      norms = new double[count];
    }
  }

  private final Metric metric;
  private final double[] centre;
  private final double[] origin;
  private final double centreNorm;
  private final double scale;

  /** The relative error of a sum in float64, with room to spare. */
  private final double exactError;

  /** Fits the centre and scale to a sample. Medians keep an outlier from moving the centre. */
  ScoreBounds(Metric metric, int width, List<PageVector> sample) {
    this.metric = metric;
    List<PageVector> usable =
        sample.stream()
            .filter(each -> each.width == width && Double.isFinite(each.norm * unit(each)))
            .toList();
    centre = new double[width];
    Arrays.setAll(
        centre, i -> median(usable.stream().mapToDouble(v -> v.get(i) * unit(v)).toArray()));
    origin = new double[width];
    centreNorm = Math.sqrt(Arrays.stream(centre).map(x -> x * x).sum());
    float[] unused = new float[width];
    double radius =
        median(
            usable.stream()
                .mapToDouble(each -> shift(each, unit(each), centre, 1, unused))
                .filter(distance -> distance > 0)
                .toArray());
    scale = radius > 0 ? Math.scalb(1.0, -Math.max(-400, Math.getExponent(radius))) : 1;
    exactError = (width + 8) * 0x1p-49;
  }

  private static double median(double[] values) {
    Arrays.sort(values);
    return values.length == 0 ? 0 : values[values.length / 2];
  }

  /** The matmul's inner dimension, which must not be empty. */
  int depth() {
    return Math.max(1, centre.length);
  }

  /** The matmul's relative error: both factors are rounded, and each addition may truncate. */
  double error(ElementType type) {
    double rounding = type == ElementType.BFLOAT16 ? 0x1p-8 : 0x1p-24;
    return 1.01 * (2 * rounding + Math.expm1(depth() * 0x1p-23)) + BIAS_ERROR;
  }

  private double unit(PageVector vector) {
    return metric == Metric.COSINE ? 1 / vector.norm : 1;
  }

  /** Writes {@code (factor · vector - from) · times}, and returns its norm. */
  private static double shift(
      PageVector vector, double factor, double[] from, double times, float[] out) {
    double squares = 0;
    for (int i = 0; i < from.length; i++) {
      double value = (vector.get(i) * factor - from[i]) * times;
      out[i] = (float) value;
      squares += value * value;
    }
    return Math.sqrt(squares);
  }

  Items items(VectorPage page, ElementType type) {
    Items items = new Items(type, page.count(), depth());
    float[] b = new float[depth()];
    for (int i = 0; i < page.count(); i++) {
      PageVector item = page.vector(i);
      double norm = shift(item, unit(item), centre, scale, b);
      if (norm <= MAX_NORM) {
        store(b, items.values.array(), i * b.length);
        items.norms[i] = norm;
        items.biases[i] = metric == Metric.DOT ? 0 : (float) (-norm * norm / 2 * (1 - BIAS_ERROR));
      } else {
        boolean noCosine = metric == Metric.COSINE && item.norm == 0;
        items.biases[i] = noCosine ? Float.NEGATIVE_INFINITY : Float.POSITIVE_INFINITY;
      }
    }
    return items;
  }

  /** Converts to bfloat16 by hand: the general conversion is slow until it is fully compiled. */
  private static void store(float[] values, Object target, int at) {
    if (target instanceof short[] halves) {
      for (int i = 0; i < values.length; i++) {
        halves[at + i] = (short) ((Float.floatToRawIntBits(values[i]) + 0x8000) >>> 16);
      }
    } else {
      System.arraycopy(values, 0, target, at, values.length);
    }
  }

  /** Writes a and returns |a|. For a query without usable bounds, writes zeros and returns NaN. */
  double query(PageVector vector, float[] out) {
    double norm =
        metric == Metric.DOT
            ? shift(vector, 1 / vector.norm, origin, 1, out)
            : shift(vector, unit(vector), centre, scale, out);
    if (norm <= MAX_NORM) {
      return norm;
    }
    Arrays.fill(out, 0);
    return Double.NaN;
  }

  /** Bounds the effect of float64's rounding and underflow for a query with {@code norm} = |a|. */
  double margin(PageVector query, double norm) {
    if (Double.isNaN(norm)) {
      return Double.POSITIVE_INFINITY;
    }
    return UNDERFLOW
        + switch (metric) {
          case L2 -> exactError * norm * norm + Double.MIN_NORMAL * scale * scale;
          case COSINE -> exactError * (norm * norm + scale * scale);
          case DOT -> (exactError * centreNorm + Double.MIN_NORMAL / query.norm) * scale;
        };
  }

  /**
   * The value of a·b + bias that a pair with that score has, or a little less. The query has usable
   * bounds, and {@code norm} = |a|.
   */
  double valueOf(double score, PageVector query, double norm) {
    double value;
    double terms;
    if (metric == Metric.DOT) {
      double toCentre = 0;
      for (int i = 0; i < centre.length; i++) {
        toCentre += query.get(i) / query.norm * centre[i];
      }
      value = (score / query.norm - toCentre) * scale;
      terms = (Math.abs(score / query.norm) + centreNorm) * scale;
    } else {
      double squared =
          metric == Metric.L2 ? (score * scale) * (score * scale) : (2 - 2 * score) * scale * scale;
      value = (norm * norm - squared) / 2;
      terms = norm * norm + Math.abs(squared);
    }
    return Double.isFinite(terms) ? value - exactError * terms : Double.NEGATIVE_INFINITY;
  }

  /** A pair's lower bound. {@code value} includes the bias, which was rounded upwards. */
  static double lowerBound(float value, float bias, double error) {
    return value + 2 * BIAS_ERROR * bias - error;
  }

  /** The upper bound that an item must reach, if k others have at least that lower bound. */
  double threshold(double lowerBound, double margin) {
    return lowerBound - exactError * Math.abs(lowerBound) - margin;
  }
}
