package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.ml.GBTClassifier;
import io.sparkcollectives.ml.KMeans;
import io.sparkcollectives.ml.LinearRegression;
import io.sparkcollectives.ml.LinearSVC;
import io.sparkcollectives.ml.LogisticRegression;
import io.sparkcollectives.ml.PCA;
import io.sparkcollectives.ml.RandomForestClassifier;
import io.sparkcollectives.ml.RandomForestRegressor;
import io.sparkcollectives.ml.internal.fit.GangEstimator;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.fit.TrainingLoop;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import io.sparkcollectives.spi.Rank;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** A checkpoint is all that a fit needs: a new attempt goes on from it, to the same bits. */
class TrainerStateTest extends OnLocalSpark {
  /** The steps that rank 0 has finished. The ranks are threads of this JVM. */
  private static final AtomicInteger STEPS = new AtomicInteger();

  /** A trainer whose gang is lost in the steps of the given numbers, counted over all fits. */
  private record Losing<S, M>(Trainer<S, M> trainer, Set<Integer> losses) implements Trainer<S, M> {
    @Override
    public S step(Rows rows, S state) {
      S next = trainer.step(rows, state);
      if (rows.comm().rank() == 0 && losses.contains(STEPS.incrementAndGet())) {
        throw Rank.of(rows.comm()).failToRead(new IOException("lost"));
      }
      return next;
    }

    @Override
    public S start(Rows rows) {
      return trainer.start(rows);
    }

    @Override
    public boolean isDone(S state) {
      return trainer.isDone(state);
    }

    @Override
    public M finish(Rows rows, S state) {
      return trainer.finish(rows, state);
    }

    @Override
    public int maxIterations() {
      return trainer.maxIterations();
    }

    @Override
    public long stateValues(S state) {
      return trainer.stateValues(state);
    }

    @Override
    public void write(S state, ObjectOutputStream out) throws IOException {
      trainer.write(state, out);
    }

    @Override
    public S read(ObjectInputStream in) throws IOException, ClassNotFoundException {
      return trainer.read(in);
    }
  }

  @Test
  void aGridKeepsItsFinishedModels() {
    Dataset<?> data = noise(200, 30, 2).frame(spark, Training.Storage.MIXED).coalesce(3);
    List<GangEstimator<?>> grid =
        DoubleStream.of(0, 0.01, 0.1)
            .<GangEstimator<?>>mapToObj(
                penalty -> new LogisticRegression().setRegParam(penalty).setTol(0).setMaxIter(4))
            .toList();
    List<byte[]> calm = fit(grid, data, Set.of());
    assertThat(STEPS).hasValue(12);
    // More losses than the retry limit, of which each repeats only its own step.
    assertThat(fit(grid, data, Set.of(2, 5, 7, 10, 15))).containsExactlyElementsOf(calm);
    assertThat(STEPS).hasValue(17);
  }

  @Test
  void aFitStartsAgainIfItsRowsHaveChanged() {
    Dataset<?> data =
        noise(200, 30, 2)
            .frame(spark, Training.Storage.DENSE)
            .coalesce(3)
            .withColumn(
                "weight", functions.expr("double(java_method('java.lang.Math', 'random'))"));
    fit(
        List.of(new LogisticRegression().setWeightCol("weight").setTol(0).setMaxIter(4)),
        data,
        Set.of(3));
    assertThat(STEPS).hasValue(3 + 4);
  }

  private static List<byte[]> fit(
      List<GangEstimator<?>> grid, Dataset<?> data, Set<Integer> losses) {
    STEPS.set(0);
    TrainingColumns columns = grid.get(0).planFit(data).columns();
    List<Trainer.Factory<?>> trainers =
        grid.stream()
            .<Trainer.Factory<?>>map(each -> losing(each.planFit(data).trainer(), losses))
            .toList();
    Dataset<?> selected = columns.select(data);
    Object[] results =
        GangJob.on(selected)
            .requested(GangRequest.DEFAULT.withOption("internal.alwaysCheckpoint", "true"))
            .place(columns.placement(selected))
            .run(
                (comm, share) -> {
                  try (Rows rows = new Rows(comm, share.iterator(), columns)) {
                    return TrainingLoop.run(trainers, rows);
                  }
                });
    return Stream.of(results)
        .map(each -> SerializationUtils.serialize((Serializable) each))
        .toList();
  }

  private static <M> Trainer.Factory<M> losing(Trainer.Factory<M> factory, Set<Integer> losses) {
    return rows -> new Losing<>(factory.create(rows), losses);
  }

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
        Arguments.of(new RandomForestClassifier().setNumTrees(3), small, 3),
        Arguments.of(
            new RandomForestRegressor().setNumTrees(3).setFeatureSubsetStrategy("all"), small, 3),
        Arguments.of(
            new GBTClassifier().setMaxIter(4).setSubsamplingRate(0.7).setWeightCol("weight"),
            small,
            4),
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
            .place(columns.placement(selected))
            .run((comm, share) -> train(comm, share, columns, factory));

    assertThat(outcome.steps()).isGreaterThanOrEqualTo(fewestSteps);
    assertThat(outcome.resumed()).hasSizeGreaterThan(100).isEqualTo(outcome.undisturbed());
  }

  private static Outcome train(
      Communicator comm,
      Iterable<InternalRow> share,
      TrainingColumns columns,
      Trainer.Factory<?> factory)
      throws IOException, ClassNotFoundException {
    List<InternalRow> input = new ArrayList<>();
    share.forEach(row -> input.add(row.copy()));
    byte[] undisturbed;
    byte[] saved;
    try (Rows rows = new Rows(comm, input.iterator(), columns)) {
      Trainer<Object, ?> trainer = create(factory, rows);
      Object state = trainer.start(rows);
      saved = write(comm, trainer, state);
      while (!trainer.isDone(state)) {
        state = trainer.step(rows, state);
      }
      undisturbed = SerializationUtils.serialize((Serializable) trainer.finish(rows, state));
    }
    for (int steps = 0; ; steps++) {
      try (Rows rows = new Rows(comm, input.iterator(), columns)) {
        Trainer<Object, ?> trainer = create(factory, rows);
        Object state = trainer.read(new ObjectInputStream(new ByteArrayInputStream(saved)));
        if (trainer.isDone(state)) {
          Serializable result = (Serializable) trainer.finish(rows, state);
          return new Outcome(steps, undisturbed, SerializationUtils.serialize(result));
        }
        saved = write(comm, trainer, trainer.step(rows, state));
      }
    }
  }

  /** What rank 0 writes, which is all that a checkpoint keeps. */
  private static byte[] write(Communicator comm, Trainer<Object, ?> trainer, Object state)
      throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      trainer.write(state, out);
    }
    return comm.broadcastObject(bytes.toByteArray(), 0);
  }

  @SuppressWarnings("unchecked")
  private static Trainer<Object, ?> create(Trainer.Factory<?> factory, Rows rows) {
    return (Trainer<Object, ?>) factory.create(rows);
  }
}
