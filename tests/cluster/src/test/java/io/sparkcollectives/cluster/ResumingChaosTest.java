package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.ml.KMeans;
import io.sparkcollectives.ml.LogisticRegression;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.logging.log4j.Level;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;

/**
 * Kills executors in random iterations of real fits, which must give an undisturbed fit's model.
 * The fits save after every iteration, so many kills land inside a checkpoint.
 */
@Timeout(value = 6, unit = TimeUnit.HOURS)
class ResumingChaosTest {
  private static final int KILLS =
      Math.max(3, Integer.parseInt(System.getenv().getOrDefault("CHAOS_FAULTS", "10")) / 5);
  private static final int ITERATIONS = 30;
  private static final Pattern RESUMED =
      Pattern.compile("resuming model 1 of 1 after iteration (\\d+)");

  private final Random random = new Random(Long.parseLong(System.getenv("CHAOS_SEED")));
  private SparkSession spark;

  @BeforeEach
  void start() {
    spark =
        Sparks.start(
            Sparks.TWO_EXECUTORS,
            "spark.executor.cores=2",
            "spark.collectives.internal.alwaysCheckpoint=true");
  }

  @AfterEach
  void stop() {
    spark.stop();
  }

  private Dataset<Row> noise(int rows, int width) {
    double[][] x =
        Stream.generate(() -> random.doubles(width).toArray()).limit(rows).toArray(double[][]::new);
    double[] labels = random.ints(rows, 0, 3).asDoubleStream().toArray();
    return new Training(x, labels, labels).frame(spark, Training.Storage.DENSE);
  }

  @Test
  void aResumedFitGivesTheSameModel() throws Exception {
    // The state of this fit is sharded, and that of k-means is not.
    Dataset<Row> wide = noise(24, 11_000);
    Dataset<Row> tall = noise(12_000, 16);
    LogisticRegression logistic =
        new LogisticRegression()
            .setRegParam(0.01)
            .setElasticNetParam(0.5)
            .setTol(0)
            .setMaxIter(ITERATIONS);
    KMeans kMeans = new KMeans().setK(100).setInitMode("random").setTol(0).setMaxIter(ITERATIONS);
    List<Supplier<double[]>> fits =
        List.of(
            () -> logistic.fit(wide).coefficientMatrix().toArray(),
            () ->
                Stream.of(kMeans.fit(tall).clusterCenters())
                    .flatMapToDouble(centre -> DoubleStream.of(centre.toArray()))
                    .toArray());
    logistic.set(logistic.ranks(), 4);
    kMeans.set(kMeans.ranks(), 4);
    List<double[]> calm = fits.stream().map(Supplier::get).toList();
    for (int kill = 0; kill < KILLS - 1; kill++) {
      long victim = Sparks.executorPids().get(random.nextInt(2));
      double[] model = disturbed(fits.get(kill % 2), () -> Sparks.signal("KILL", victim));
      assertThat(Arrays.equals(model, calm.get(kill % 2))).as("kill %d", kill).isTrue();
    }

    // With fewer ranks the sums have another order.
    logistic.clear(logistic.ranks());
    spark.conf().set("spark.collectives.startTimeout", "4s");
    spark
        .sparkContext()
        .requestTotalExecutors(1, 0, scala.collection.immutable.Map$.MODULE$.empty());
    double[] model =
        disturbed(fits.get(0), () -> Sparks.signal("KILL", Sparks.executorPids().get(0)));
    assertThat(Sparks.slots(spark)).isEqualTo(2);
    assertThat(model).containsExactly(calm.get(0), within(1e-6));
  }

  /** Fits, and strikes when the driver hears of a random iteration. */
  private double[] disturbed(Supplier<double[]> fit, Executable strike) {
    int iteration = 3 + random.nextInt(5);
    AtomicBoolean struck = new AtomicBoolean();
    List<String> log = new CopyOnWriteArrayList<>();
    List<double[]> model = new ArrayList<>();
    Consumer<String> listener =
        line -> {
          log.add(line);
          if (line.matches(".*: iteration +" + iteration + ":.*") && !struck.getAndSet(true)) {
            Assertions.assertDoesNotThrow(strike);
          }
        };
    Warnings.watch(Level.INFO, listener, () -> model.add(fit.get()));
    Matcher resumed = RESUMED.matcher(String.join("\n", log));
    assertThat(resumed.find()).as("%s", log).isTrue();
    assertThat(Integer.parseInt(resumed.group(1))).isBetween(iteration - 1, ITERATIONS);
    assertThat(log.stream().filter(line -> line.contains("iteration   1:"))).hasSize(1);
    return model.get(0);
  }
}
