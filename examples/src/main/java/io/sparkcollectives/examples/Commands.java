package io.sparkcollectives.examples;

import io.sparkcollectives.examples.input.Generated;
import io.sparkcollectives.examples.input.Samples;
import io.sparkcollectives.examples.input.Wanted;
import io.sparkcollectives.examples.jobs.BestSplit;
import io.sparkcollectives.examples.jobs.Bloom;
import io.sparkcollectives.examples.jobs.KMeans;
import io.sparkcollectives.examples.jobs.Logistic;
import io.sparkcollectives.examples.jobs.Pca;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.Iterator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.sketch.BloomFilter;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/**
 * Each job's options, and what it prints and writes. Features are numbered from 1, as in LIBSVM.
 */
final class Commands {
  private Commands() {}

  @Command(
      name = "logistic",
      showDefaultValues = true,
      description =
          "Wide logistic regression, by L-BFGS with sharded state. Writes (feature, weight) for all weights but 0; feature 0 is the intercept.")
  static final class OfLogistic extends JobCommand {
    @Option(names = "--iterations", paramLabel = "N", description = "At most so many.")
    int iterations = 30;

    @Option(names = "--penalty", paramLabel = "X", description = "L2, as MLlib's regParam.")
    double penalty = 0.01;

    @Override
    Wanted.Role role() {
      return Wanted.Role.CLASS;
    }

    @Override
    void checkOptions() {
      check(
          iterations >= 1 && penalty >= 0,
          "--iterations must be 1 or more, and --penalty 0 or more");
    }

    @Override
    Samples builtIn(SparkSession spark) {
      return Generated.wide(spark, 20_000, 1 << 18, 4);
    }

    @Override
    void run(SparkSession spark, Samples samples, int ranks) {
      int width = samples.width();
      JavaRDD<Row> weights =
          withProgress(
              spark,
              progress -> {
                JavaRDD<Row> rows =
                    new Logistic(iterations, penalty, 0)
                        .fit(samples, ranks, progress)
                        .flatMap(block -> rowsOf(block, width));
                // Runs the gang while its progress is watched. Later actions read its output.
                rows.isEmpty();
                return rows;
              });
      say("%,d weights are not 0", weights.count());
      write(spark, "feature int, weight double", weights);
    }

    private static Iterator<Row> rowsOf(Logistic.Block block, int width) {
      return IntStream.range(0, block.weights().length)
          .filter(i -> block.weights()[i] != 0)
          .mapToObj(
              i -> RowFactory.create((block.first() + i + 1) % (width + 1), block.weights()[i]))
          .iterator();
    }
  }

  @Command(
      name = "kmeans",
      showDefaultValues = true,
      description = "k-means. Writes (cluster, feature, value) for the centres.")
  static final class OfKMeans extends JobCommand {
    @Option(names = "--k", paramLabel = "N", description = "The clusters.")
    int k = 10;

    @Option(names = "--iterations", paramLabel = "N", description = "At most so many.")
    int iterations = 50;

    @Option(names = "--seed", paramLabel = "N", description = "For the first centres.")
    long seed = 1;

    @Override
    Wanted.Role role() {
      return Wanted.Role.UNUSED;
    }

    @Override
    void checkOptions() {
      check(k >= 1 && iterations >= 1, "--k and --iterations must be 1 or more");
    }

    @Override
    void run(SparkSession spark, Samples samples, int ranks) {
      KMeans.Model model =
          withProgress(
              spark, progress -> new KMeans(k, iterations, seed).fit(samples, ranks, progress));
      say("cost %.8g, sizes %s", model.cost(), Arrays.toString(model.sizes()));
      write(spark, "cluster int, feature int, value double", entries(model.centres()));
    }
  }

  @Command(
      name = "pca",
      showDefaultValues = true,
      description =
          "Principal components, through Mc2.gramian. Writes (component, feature, value).")
  static final class OfPca extends JobCommand {
    @Option(
        names = "--k",
        paramLabel = "N",
        description = "The components; by default 5, or all if there are fewer.")
    @Nullable Integer k;

    @Option(names = "--iterations", paramLabel = "N", description = "At most so many.")
    int iterations = 300;

    @Override
    Wanted.Role role() {
      return Wanted.Role.UNUSED;
    }

    @Override
    void checkOptions() {
      check((k == null || k >= 1) && iterations >= 1, "--k and --iterations must be 1 or more");
    }

    @Override
    void run(SparkSession spark, Samples samples, int ranks) {
      Pca pca = new Pca(k != null ? k : Math.max(1, Math.min(5, samples.width())), iterations);
      Pca.Model model = withProgress(spark, progress -> pca.fit(spark, samples, ranks, progress));
      for (int c = 0; c < pca.k(); c++) {
        say(
            "component %d: variance %.8g, %.2f%% of all",
            c + 1, model.variances()[c], 100 * model.variances()[c] / model.totalVariance());
      }
      if (!model.hasConverged()) {
        say("The components have not converged; raise --iterations.");
      }
      write(spark, "component int, feature int, value double", entries(model.components()));
    }
  }

  @Command(
      name = "split",
      showDefaultValues = true,
      description =
          "The best first split of a boosted regression tree, from histograms. Writes it as one row.")
  static final class OfSplit extends JobCommand {
    @Option(names = "--bins", paramLabel = "N", description = "For each feature.")
    int bins = 255;

    @Override
    Wanted.Role role() {
      return Wanted.Role.NUMBER;
    }

    @Override
    void checkOptions() {
      check(bins >= 2, "--bins must be 2 or more");
    }

    @Override
    void run(SparkSession spark, Samples samples, int ranks) {
      BestSplit.Split split =
          withProgress(spark, progress -> new BestSplit(bins).find(samples, ranks, progress));
      if (split.feature() < 0) {
        throw new IllegalArgumentException(
            "No split lowers the error; expected labels and features that vary.");
      }
      say(
          "feature %d <= %.8g: %,d rows left, %,d right, gain %.8g",
          split.feature() + 1, split.threshold(), split.left(), split.right(), split.gain());
      write(
          spark,
          "feature int, threshold double, gain double, left_rows long, right_rows long",
          Stream.of(
              RowFactory.create(
                  split.feature() + 1,
                  split.threshold(),
                  split.gain(),
                  split.left(),
                  split.right())));
    }
  }

  @Command(
      name = "bloom",
      showDefaultValues = true,
      description =
          "A Bloom filter of a column's texts, merged with BOR. Writes a file for Spark's BloomFilter.readFrom.")
  static final class OfBloom extends JobCommand {
    @Option(names = "--rate", paramLabel = "X", description = "Of false positives.")
    double rate = 0.01;

    @Override
    Wanted.Role role() {
      return Wanted.Role.KEY;
    }

    @Override
    void checkOptions() {
      check(0 < rate && rate < 1, "--rate must be between 0 and 1");
    }

    @Override
    Samples builtIn(SparkSession spark) {
      return Generated.keys(spark, 100_000, 4);
    }

    @Override
    void run(SparkSession spark, Samples samples, int ranks) throws IOException {
      byte[] bytes =
          withProgress(spark, progress -> new Bloom(rate).build(samples, ranks, progress));
      BloomFilter filter = BloomFilter.readFrom(new ByteArrayInputStream(bytes));
      say(
          "%,d of %,d bits are set; %.4f of other keys will seem to be there",
          filter.cardinality(), filter.bitSize(), filter.expectedFpp());
      if (output != null) {
        Path file = new Path(output);
        try (OutputStream out =
            file.getFileSystem(spark.sparkContext().hadoopConfiguration()).create(file, false)) {
          out.write(bytes);
        }
      }
    }
  }

  private static Stream<Row> entries(double[][] matrix) {
    return IntStream.range(0, matrix.length)
        .boxed()
        .flatMap(
            row ->
                IntStream.range(0, matrix[row].length)
                    .mapToObj(i -> RowFactory.create(row + 1, i + 1, matrix[row][i])));
  }
}
