package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.ml.KMeans;
import io.sparkcollectives.ml.LinearRegression;
import io.sparkcollectives.ml.LinearSVC;
import io.sparkcollectives.ml.LogisticRegression;
import io.sparkcollectives.ml.PCA;
import io.sparkcollectives.ml.internal.fit.GangEstimator;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** A trainer's state is all that it needs: a new trainer goes on from a copy, to the same bits. */
class TrainerStateTest extends OnLocalSpark {
  /** The results of an undisturbed run and of one that is resumed after every step. */
  private record Outcome(int steps, byte[] undisturbed, byte[] resumed) implements Serializable {}

  private static Training noise(int rows, int width, int classes) {
    Random random = new Random(4);
    double[][] x =
        Stream.generate(() -> random.doubles(width).toArray()).limit(rows).toArray(double[][]::new);
    return new Training(
        x,
        random.ints(rows, 0, classes).asDoubleStream().toArray(),
        random.doubles(rows).toArray());
  }

  /** Each case has the fewest steps that it must take, so that none passes for lack of steps. */
  static Stream<Arguments> cases() {
    Training small = noise(200, 30, 2);
    PCA pca = new PCA().setInputCol("features").setK(3);
    return Stream.of(
        // More steps than L-BFGS keeps pairs, and than its stopping rule looks back.
        Arguments.of(new LogisticRegression().setTol(0).setMaxIter(23), noise(100, 40, 3), 23),
        Arguments.of(new LogisticRegression().setRegParam(0.01).setElasticNetParam(0.5), small, 5),
        // Wide enough for the state to be sharded.
        Arguments.of(
            new LogisticRegression().setRegParam(10).setTol(0).setMaxIter(3),
            noise(12, 11_000, 3),
            3),
        Arguments.of(new LinearSVC().setMaxIter(8), small, 8),
        Arguments.of(new LinearRegression().setSolver("l-bfgs"), small, 5),
        Arguments.of(new LinearRegression().setRegParam(0.01).setElasticNetParam(1), small, 5),
        Arguments.of(new LinearRegression(), small, 0),
        Arguments.of(new KMeans().setK(5), small, 3),
        Arguments.of(new KMeans().setK(5).setDistanceMeasure("cosine"), small, 3),
        Arguments.of(pca, noise(60, 210, 2), 2),
        Arguments.of(pca, noise(700, 210, 2), 2),
        Arguments.of(pca, small, 0));
  }

  @ParameterizedTest(name = "{index}")
  @MethodSource("cases")
  void aNewTrainerGoesOnFromASerializedState(
      GangEstimator<?> estimator, Training training, int fewestSteps) {
    Dataset<?> data = training.frame(spark, Training.Storage.MIXED).coalesce(3);
    GangEstimator.FitPlan<?, ?> plan = estimator.planFit(data);
    TrainingColumns columns = plan.columns();
    Trainer.Factory<?> factory = plan.trainer();
    Dataset<?> selected = columns.select(data);

    Outcome outcome =
        GangJob.on(selected)
            .place(Placement.even(selected.schema()))
            .run((comm, share) -> train(comm, share, columns, factory));

    assertThat(outcome.steps()).isGreaterThanOrEqualTo(fewestSteps);
    assertThat(outcome.resumed()).hasSizeGreaterThan(100).isEqualTo(outcome.undisturbed());
  }

  private static Outcome train(
      Communicator comm,
      Iterable<InternalRow> share,
      TrainingColumns columns,
      Trainer.Factory<?> factory) {
    List<InternalRow> input = new ArrayList<>();
    share.forEach(row -> input.add(row.copy()));
    byte[] undisturbed;
    byte[] saved;
    try (Rows rows = new Rows(comm, input.iterator(), columns)) {
      Trainer<Serializable, ?> trainer = create(factory, rows);
      Serializable state = trainer.start(rows);
      saved = SerializationUtils.serialize(state);
      while (!trainer.isDone(state)) {
        state = trainer.step(rows, state);
      }
      undisturbed = SerializationUtils.serialize((Serializable) trainer.finish(rows, state));
    }
    for (int steps = 0; ; steps++) {
      try (Rows rows = new Rows(comm, input.iterator(), columns)) {
        Trainer<Serializable, ?> trainer = create(factory, rows);
        Serializable state = SerializationUtils.deserialize(saved);
        if (trainer.isDone(state)) {
          Serializable result = (Serializable) trainer.finish(rows, state);
          return new Outcome(steps, undisturbed, SerializationUtils.serialize(result));
        }
        saved = SerializationUtils.serialize(trainer.step(rows, state));
      }
    }
  }

  @SuppressWarnings("unchecked")
  private static Trainer<Serializable, ?> create(Trainer.Factory<?> factory, Rows rows) {
    return (Trainer<Serializable, ?>) factory.create(rows);
  }
}
