package io.sparkcollectives.ml.internal.solve;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.DoubleUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * L-BFGS, or OWL-QN (Andrew and Gao, 2007) if there are L1 penalties. A rank has one shard of every
 * vector, and only dot products pass between the shards.
 */
final class QuasiNewton {
  /** Vectors of a shard's length that this holds. */
  static final int VECTORS = 2 * Corrections.KEPT + 8;

  /** The smooth part: fills this rank's shard of the gradient, and gives the whole value. */
  interface Objective {
    double evaluate(double[] point, double[] gradient);
  }

  /** A point, with the smooth part there and the whole. */
  private static final class Place {
    final double[] point;
    final double[] gradient;
    final double[] steepest;
    double smooth;
    double value;

    Place(double[] point, boolean penalised) {
      this.point = point;
      this.gradient = new double[point.length];
      this.steepest = penalised ? new double[point.length] : gradient;
    }
  }

  private final Objective objective;
  private final DoubleUnaryOperator sum;
  private final double @Nullable [] l1;
  private final Corrections corrections;
  private final double[] direction;
  private Place here;
  private Place trial;

  /**
   * @param sum adds a value of each shard
   * @param l1 each coordinate's penalty; null for L-BFGS
   */
  QuasiNewton(
      Objective objective, DoubleUnaryOperator sum, double[] start, double @Nullable [] l1) {
    this.objective = objective;
    this.sum = sum;
    this.l1 = l1;
    this.corrections = new Corrections(sum);
    this.direction = new double[start.length];
    this.here = new Place(start, l1 != null);
    this.trial = new Place(new double[start.length], l1 != null);
  }

  double[] point() {
    return here.point;
  }

  /** Gives the first value, and that after each attempt at a step. */
  double[] minimise(Stopping stopping, Consumer<String> log) {
    evaluate(here);
    List<Double> values = new ArrayList<>(List.of(here.value));

    List<Double> attempts = new ArrayList<>(values);
    for (int failures = 0; failures < 2 && !stopping.isMet(values, norm(here.steepest)); ) {
      if (step(values.size() == 1)) {
        failures = 0;
        values.add(here.value);
        log.accept(
            String.format(Locale.ROOT, "iteration %3d: loss %.8f", values.size() - 1, here.value));
      } else {
        failures++;
        corrections.clear();
      }
      attempts.add(here.value);
    }
    return attempts.stream().mapToDouble(value -> value).toArray();
  }

  private boolean step(boolean first) {
    if (!corrections.descend(here.steepest, direction)) {
      return false;
    }
    for (int i = 0; l1 != null && i < direction.length; i++) {
      direction[i] = direction[i] * here.steepest[i] < 0 ? direction[i] : 0;
    }
    LineSearch search =
        new LineSearch(
            new LineSearch.Probe(0, here.value, dot(here.steepest, direction)), this::probe);
    LineSearch.Probe found =
        l1 == null
            ? search.wolfe(first ? 1 / norm(direction) : 1)
            : search.backtrack(
                first ? 0.5 / norm(here.gradient) : 1, here.smooth, first ? 0.1 : 0.5);
    if (found == null || (l1 == null && found.length() * norm(here.gradient) < 1e-10)) {
      return false;
    }
    corrections.add(here.point, trial.point, here.gradient, trial.gradient);
    Place left = here;
    here = trial;
    trial = left;
    return true;
  }

  private LineSearch.Probe probe(double length) {
    double[] from = here.point;
    double[] to = trial.point;
    for (int i = 0; i < to.length; i++) {
      to[i] = from[i] + length * direction[i];
    }
    // OWL-QN stops a coordinate at 0 before it may change its sign.
    for (int i = 0; l1 != null && i < to.length; i++) {
      to[i] = from[i] * to[i] < 0 ? 0 : to[i];
    }
    evaluate(trial);
    return new LineSearch.Probe(length, trial.value, dot(trial.steepest, direction));
  }

  private void evaluate(Place place) {
    place.smooth = objective.evaluate(place.point, place.gradient);
    place.value = place.smooth;
    if (l1 != null) {
      double penalty = 0;
      for (int i = 0; i < l1.length; i++) {
        double x = place.point[i];
        double g = place.gradient[i];
        penalty += l1[i] * Math.abs(x);
        place.steepest[i] =
            x != 0
                ? g + Math.copySign(l1[i], x)
                : Math.abs(g) > l1[i] ? g - Math.copySign(l1[i], g) : 0;
      }
      place.value += sum.applyAsDouble(penalty);
    }
  }

  private double dot(double[] a, double[] b) {
    return sum.applyAsDouble(Loops.dot(a, b));
  }

  private double norm(double[] values) {
    return Math.sqrt(dot(values, values));
  }
}
