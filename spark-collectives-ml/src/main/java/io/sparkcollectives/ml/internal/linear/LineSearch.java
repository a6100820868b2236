package io.sparkcollectives.ml.internal.linear;

import java.util.function.DoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * MLlib's two line searches, with its constants, so that a fit takes the same steps. A search's
 * last probe is always the one that it returns, so the caller can keep that point.
 */
final class LineSearch {
  private static final double ARMIJO = 1e-4;
  private static final double CURVATURE = 0.9;
  private static final int WOLFE_TRIES = 10;
  private static final int MAX_BACKTRACKS = 20;

  /** The objective and its slope after a step of some length. */
  record Probe(double length, double value, double slope) {}

  private final Probe start;
  private final DoubleFunction<Probe> line;

  LineSearch(Probe start, DoubleFunction<Probe> line) {
    this.start = start;
    this.line = line;
  }

  private boolean failsArmijo(double length, double value) {
    return value > start.value + ARMIJO * length * start.slope;
  }

  private boolean meetsCurvature(Probe probe) {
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
      } else if (failsArmijo(length, probe.value) || (tries > 0 && probe.value >= best.value)) {
        return zoom(best, probe);
      } else if (meetsCurvature(probe)) {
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
      double length =
          best.length < other.length ? interpolate(best, other) : interpolate(other, best);
      if (Double.isNaN(length)) {
        break;
      }
      Probe probe = line.apply(length);
      if (failsArmijo(length, probe.value) || probe.value >= best.value) {
        other = probe;
      } else if (meetsCurvature(probe)) {
        return probe;
      } else {
        other = probe.slope * (other.length - best.length) >= 0 ? best : other;
        best = probe;
      }
    }
    return null;
  }

  /** Cubic interpolation between two probes, kept away from both ends. */
  private static double interpolate(Probe near, Probe far) {
    double gap = far.length - near.length;
    double bend = near.slope + far.slope - 3 * (far.value - near.value) / gap;
    double root = Math.sqrt(bend * bend - near.slope * far.slope);
    double back = (far.slope + root - bend) / (far.slope - near.slope + 2 * root);
    return far.length - gap * Math.max(0.1, Math.min(0.9, back));
  }

  /**
   * OWL-QN's search, which shrinks or grows the step until it is acceptable. Null if it fails.
   *
   * @param firstValue the old value without the L1 term. MLlib judges the first length by this
   *     value, so a length that it rules out need not be probed.
   */
  @Nullable Probe backtrack(double firstLength, double firstValue, double shrink) {
    double length = firstLength;
    for (int tries = 0; 1e-10 <= length && length <= 1e10; tries++) {
      if (tries == 0 && failsArmijo(length, firstValue)) {
        length *= shrink;
        continue;
      }
      Probe probe = line.apply(length);
      boolean tooLong = tries > 0 && !(probe.value <= start.value + ARMIJO * length * start.slope);
      if (tries == MAX_BACKTRACKS - 1 || (!tooLong && meetsCurvature(probe))) {
        return probe;
      }
      length *= !tooLong && probe.slope < 0 ? 2.1 : shrink;
    }
    return null;
  }
}
