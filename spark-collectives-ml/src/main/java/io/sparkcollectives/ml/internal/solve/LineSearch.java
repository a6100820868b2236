package io.sparkcollectives.ml.internal.solve;

import java.util.function.DoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * The two searches for a step's length that MLlib uses, with its constants, so that a fit takes the
 * same steps. Each ends on the step that it accepts.
 */
final class LineSearch {
  private static final double DECREASE = 1e-4;
  private static final double CURVATURE = 0.9;
  private static final int WOLFE_TRIES = 10;
  private static final int BACKTRACKS = 20;

  /** The objective and its slope after a step of some length. */
  record Probe(double length, double value, double slope) {}

  private final Probe start;
  private final DoubleFunction<Probe> line;

  LineSearch(Probe start, DoubleFunction<Probe> line) {
    this.start = start;
    this.line = line;
  }

  private boolean fallsTooLittle(double length, double value) {
    return value > start.value + DECREASE * length * start.slope;
  }

  private boolean isFlat(Probe probe) {
    return Math.abs(probe.slope) <= CURVATURE * Math.abs(start.slope);
  }

  /** Nocedal and Wright's search for the strong Wolfe conditions. Null if it fails. */
  @Nullable Probe wolfe(double firstLength) {
    Probe best = start;
    double length = firstLength;
    for (int tries = 0; tries < WOLFE_TRIES && start.slope <= 0; tries++) {
      Probe probe = line.apply(length);
      if (!Double.isFinite(probe.value)) {
        length /= 2;
      } else if (fallsTooLittle(length, probe.value) || (tries > 0 && probe.value >= best.value)) {
        return zoom(best, probe);
      } else if (isFlat(probe)) {
        return probe;
      } else if (probe.slope >= 0) {
        return zoom(probe, best);
      } else {
        best = probe;
        length *= 1.5;
      }
    }
    return null;
  }

  private @Nullable Probe zoom(Probe best, Probe other) {
    for (int tries = 0; tries < WOLFE_TRIES; tries++) {
      double length = best.length < other.length ? between(best, other) : between(other, best);
      if (Double.isNaN(length)) {
        break;
      }
      Probe probe = line.apply(length);
      if (fallsTooLittle(length, probe.value) || probe.value >= best.value) {
        other = probe;
      } else if (isFlat(probe)) {
        return probe;
      } else {
        other = probe.slope * (other.length - best.length) >= 0 ? best : other;
        best = probe;
      }
    }
    return null;
  }

  /** The lowest point of the cubic through both, but not too near either. */
  private static double between(Probe near, Probe far) {
    double gap = far.length - near.length;
    double bend = near.slope + far.slope - 3 * (far.value - near.value) / gap;
    double root = Math.sqrt(bend * bend - near.slope * far.slope);
    double back = (far.slope + root - bend) / (far.slope - near.slope + 2 * root);
    return far.length - gap * Math.max(0.1, Math.min(0.9, back));
  }

  /**
   * Shrinks or grows the step until it will do. Null if it fails.
   *
   * @param firstValue stands for the value after the first length. MLlib judges that step by the
   *     old value without the L1 term, so where that rules it out it need not be computed.
   */
  @Nullable Probe backtrack(double firstLength, double firstValue, double shrink) {
    double length = firstLength;
    for (int tries = 0; 1e-10 <= length && length <= 1e10; tries++) {
      if (tries == 0 && fallsTooLittle(length, firstValue)) {
        length *= shrink;
        continue;
      }
      Probe probe = line.apply(length);
      boolean tooLong =
          tries > 0 && !(probe.value <= start.value + DECREASE * length * start.slope);
      if (tries == BACKTRACKS - 1 || (!tooLong && isFlat(probe))) {
        return probe;
      }
      length *= !tooLong && probe.slope < 0 ? 2.1 : shrink;
    }
    return null;
  }
}
