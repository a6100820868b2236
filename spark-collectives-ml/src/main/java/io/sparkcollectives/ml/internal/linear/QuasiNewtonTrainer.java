package io.sparkcollectives.ml.internal.linear;

import com.google.common.primitives.Doubles;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * Minimises an objective by L-BFGS, or by OWL-QN (Andrew and Gao, 2007) if there are L1 weights. It
 * takes the same steps as MLlib's Breeze. A rank may hold just a shard of every vector, because
 * only dot products need the other shards.
 */
final class QuasiNewtonTrainer<M> implements Trainer<QuasiNewtonTrainer.QuasiNewtonState, M> {
  /** How many vectors of a shard's length the trainer and its state hold. */
  static final int VECTORS = 2 * InverseHessian.MAX_PAIRS + 8;

  /** Training stops if so many iterations have together gained less than the tolerance. */
  private static final int WINDOW = 20;

  /**
   * A point, with the objective's gradient and value there.
   *
   * @param pseudoGradient OWL-QN's gradient with the L1 term. For L-BFGS it is the gradient itself.
   * @param smoothValue the value without the L1 term
   */
  private record Iterate(
      double[] point,
      double[] gradient,
      double[] pseudoGradient,
      double smoothValue,
      double value) {}

  /** The optimiser after an iteration. If the objective is sharded, so are the vectors here. */
  static final class QuasiNewtonState {

    private final InverseHessian inverseHessian = new InverseHessian();

    /** The objective at the start and after each successful step. */
    private final List<Double> values = new ArrayList<>();

    /** MLlib's objective history, which also has an entry for each failed line search. */
    private final List<Double> history = new ArrayList<>();

    private Iterate current;
    private boolean converged;
    private boolean stuck;

    private QuasiNewtonState(Iterate start) {
      this.current = start;
    }
  }

  private final SmoothObjective objective;
  private final double @Nullable [] l1;
  private final LinearParams params;
  private final BiFunction<double[], double[], M> result;

  // Scratch space of a step.
  private final double[] direction;
  private Iterate trial;

  /**
   * Makes a trainer for shards of the given length.
   *
   * @param l1 each coordinate's L1 weight; null for L-BFGS
   * @param result is given the final point and the objective history
   */
  QuasiNewtonTrainer(
      SmoothObjective objective,
      int length,
      double @Nullable [] l1,
      LinearParams params,
      BiFunction<double[], double[], M> result) {
    this.objective = objective;
    this.l1 = l1;
    this.params = params;
    this.result = result;
    this.direction = new double[length];
    this.trial = zeros();
  }

  @Override
  public QuasiNewtonState start(Rows rows) {
    Iterate start = zeros();
    objective.initialise(start.point);
    return recordIterate(new QuasiNewtonState(evaluate(start)));
  }

  /** After a failed line search it tries once more, without the curvature that it has learned. */
  @Override
  public QuasiNewtonState step(Rows rows, QuasiNewtonState state) {
    for (int failures = 0; failures < 2; failures++) {
      if (tryStep(state)) {
        return recordIterate(state);
      }
      state.inverseHessian.clear();
      state.history.add(state.current.value);
    }
    state.stuck = true;
    return state;
  }

  @Override
  public boolean isDone(QuasiNewtonState state) {
    return state.converged || state.stuck;
  }

  @Override
  public M finish(Rows rows, QuasiNewtonState state) {
    return result.apply(state.current.point, state.history.stream().mapToDouble(x -> x).toArray());
  }

  @Override
  public int maxIterations() {
    return params.maxIter();
  }

  @Override
  public long stateValues(QuasiNewtonState state) {
    return (3L + state.inverseHessian.vectors()) * objective.wholeLength(direction.length);
  }

  @Override
  public void write(QuasiNewtonState state, ObjectOutputStream out) throws IOException {
    objective.writeVector(state.current.point, out);
    objective.writeVector(state.current.gradient, out);
    if (l1 != null) {
      objective.writeVector(state.current.pseudoGradient, out);
    }
    out.writeDouble(state.current.smoothValue);
    out.writeDouble(state.current.value);
    state.inverseHessian.write(out, objective);
    out.writeObject(Doubles.toArray(state.values));
    out.writeObject(Doubles.toArray(state.history));
    out.writeBoolean(state.converged);
    out.writeBoolean(state.stuck);
  }

  @Override
  public QuasiNewtonState read(ObjectInputStream in) throws IOException, ClassNotFoundException {
    double[] point = objective.readVector(in);
    double[] gradient = objective.readVector(in);
    double[] pseudoGradient = l1 == null ? gradient : objective.readVector(in);
    QuasiNewtonState state =
        new QuasiNewtonState(
            new Iterate(point, gradient, pseudoGradient, in.readDouble(), in.readDouble()));
    state.inverseHessian.read(in, objective);
    state.values.addAll(Doubles.asList((double[]) in.readObject()));
    state.history.addAll(Doubles.asList((double[]) in.readObject()));
    state.converged = in.readBoolean();
    state.stuck = in.readBoolean();
    return state;
  }

  @Override
  public Optional<String> progress(QuasiNewtonState state) {
    return state.stuck
        ? Optional.empty()
        : Optional.of(String.format(Locale.ROOT, "loss %.8f", state.current.value));
  }

  /** Records the value at a new point, and applies Breeze's rules for stopping. */
  private QuasiNewtonState recordIterate(QuasiNewtonState state) {
    double value = state.current.value;
    List<Double> values = state.values;
    int steps = values.size();
    values.add(value);
    state.history.add(value);
    double recent = Collections.max(values.subList(Math.max(0, steps + 1 - WINDOW), steps + 1));
    state.converged =
        steps >= params.maxIter()
            || norm(state.current.pseudoGradient) <= Math.max(params.tol() * Math.abs(value), 1e-8)
            || (steps >= WINDOW
                && Math.abs(value - recent) <= params.tol() * Math.abs(values.get(0)));
    return state;
  }

  /** Searches along the quasi-Newton direction. Returns whether the state has moved. */
  private boolean tryStep(QuasiNewtonState state) {
    Iterate current = state.current;
    boolean first = state.values.size() == 1;
    if (!state.inverseHessian.descend(current.pseudoGradient, direction, objective)) {
      return false;
    }
    for (int i = 0; l1 != null && i < direction.length; i++) {
      direction[i] = direction[i] * current.pseudoGradient[i] < 0 ? direction[i] : 0;
    }
    LineSearch.Probe start =
        new LineSearch.Probe(0, current.value, objective.dot(current.pseudoGradient, direction));
    LineSearch search = new LineSearch(start, length -> probe(current.point, length));
    LineSearch.Probe found =
        l1 == null
            ? search.wolfe(first ? 1 / norm(direction) : 1)
            : search.backtrack(
                first ? 0.5 / norm(current.gradient) : 1, current.smoothValue, first ? 0.1 : 0.5);
    if (found == null || (l1 == null && found.length() * norm(current.gradient) < 1e-10)) {
      return false;
    }
    state.inverseHessian.update(
        current.point, trial.point, current.gradient, trial.gradient, objective);
    state.current = trial;
    trial = current;
    return true;
  }

  private LineSearch.Probe probe(double[] from, double length) {
    double[] to = trial.point;
    for (int i = 0; i < to.length; i++) {
      to[i] = from[i] + length * direction[i];
    }
    // OWL-QN stops a coordinate at 0 before it may change its sign.
    for (int i = 0; l1 != null && i < to.length; i++) {
      to[i] = from[i] * to[i] < 0 ? 0 : to[i];
    }
    trial = evaluate(trial);
    return new LineSearch.Probe(
        length, trial.value, objective.dot(trial.pseudoGradient, direction));
  }

  private Iterate zeros() {
    double[] gradient = new double[direction.length];
    return new Iterate(gradient.clone(), gradient, l1 == null ? gradient : gradient.clone(), 0, 0);
  }

  /** Evaluates the objective at an iterate's point. The result shares the iterate's arrays. */
  private Iterate evaluate(Iterate at) {
    double smooth = objective.evaluate(at.point, at.gradient);
    double penalty = 0;
    for (int i = 0; l1 != null && i < l1.length; i++) {
      double x = at.point[i];
      double g = at.gradient[i];
      penalty += l1[i] * Math.abs(x);
      at.pseudoGradient[i] =
          x != 0
              ? g + Math.copySign(l1[i], x)
              : Math.abs(g) > l1[i] ? g - Math.copySign(l1[i], g) : 0;
    }
    double value = l1 == null ? smooth : smooth + objective.sumOverShards(penalty);
    return new Iterate(at.point, at.gradient, at.pseudoGradient, smooth, value);
  }

  private double norm(double[] values) {
    return Math.sqrt(objective.dot(values, values));
  }
}
