package io.sparkcollectives.ml.internal.kmeans;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.fit.GangEstimator.FitPlan;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.mllib.KMeansResult;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import java.io.Serializable;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.sql.Dataset;

/**
 * Trains k-means by Lloyd's iteration.
 *
 * @param initRounds the rounds of k-means||; 0 starts from random rows
 */
public record KMeansTrainer(
    int k, boolean cosine, int initRounds, long seed, int maxIterations, double tolerance)
    implements Trainer<Lloyd.LloydState, KMeansResult>, Serializable {

  public static FitPlan<?, KMeansModel> plan(KMeans estimator, Dataset<?> data) {
    boolean cosine = estimator.getDistanceMeasure().equalsIgnoreCase("cosine");
    int rounds = estimator.getInitMode().equalsIgnoreCase("random") ? 0 : estimator.getInitSteps();
    KMeansTrainer trainer =
        new KMeansTrainer(
            estimator.getK(),
            cosine,
            rounds,
            estimator.getSeed(),
            estimator.getMaxIter(),
            estimator.getTol());
    return new FitPlan<KMeansResult, KMeansModel>(
        new TrainingColumns(
            TrainingColumns.features(data, estimator.getFeaturesCol()),
            "",
            TrainingColumns.weightOf(estimator),
            cosine ? DistanceMeasure.COSINE : DistanceMeasure.EUCLIDEAN),
        rows -> trainer,
        (result, vectors) -> result.toModel(estimator, vectors));
  }

  @Override
  public Lloyd.LloydState start(Rows rows) {
    int count = (int) Math.min(k, rows.count());
    rows.reserveHeap(4.0 * rows.tableLength(count, "centres"), "Moving " + count + " centres");
    InitialCentres initial = new InitialCentres(rows, count, cosine, seed);
    return new Lloyd.LloydState(
        initRounds == 0 ? initial.atRandom() : initial.byKMeansParallel(initRounds));
  }

  @Override
  public Lloyd.LloydState step(Rows rows, Lloyd.LloydState state) {
    Consumer<double[]> sumOverRanks = own -> rows.comm().allReduce(Tensor.of(own), ReduceOp.SUM);
    return new Lloyd(rows, rows.products(), sumOverRanks, cosine).step(state);
  }

  @Override
  public boolean isDone(Lloyd.LloydState state) {
    double settled = cosine ? 2 * tolerance : tolerance * tolerance;
    return state.iterations() >= maxIterations
        || (state.iterations() > 0 && !(state.longestMove() > settled));
  }

  @Override
  public KMeansResult finish(Rows rows, Lloyd.LloydState state) {
    return new KMeansResult(rows.usedColumns(), state.centres(), cost(state), state.iterations());
  }

  @Override
  public long stateValues(Lloyd.LloydState state) {
    return (long) state.centres().length * state.centres()[0].length;
  }

  @Override
  public Optional<String> progress(Lloyd.LloydState state) {
    return Optional.of(String.format(Locale.ROOT, "cost %.8g", cost(state)));
  }

  /** Between unit vectors, the cosine distance is half the squared Euclidean distance. */
  private double cost(Lloyd.LloydState state) {
    return cosine ? state.cost() / 2 : state.cost();
  }
}
