package io.sparkcollectives.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.examples.input.Generated;
import io.sparkcollectives.examples.input.Sample;
import io.sparkcollectives.examples.input.SampleSet;
import io.sparkcollectives.examples.jobs.BestSplit;
import io.sparkcollectives.examples.jobs.Bloom;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.util.sketch.BloomFilter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares the jobs that call the collectives themselves with sequential computations. */
class JobsTest extends EmbeddedSparkTestBase {
  private static final CountDownLatch PRINTED = new CountDownLatch(1);
  private final List<String> lines = new CopyOnWriteArrayList<>();

  /** Runs a job while {@code onLine} gets each line of the standard output. */
  private static <R> R watchingOutput(Consumer<String> onLine, Supplier<R> job) {
    PrintStream before = System.out;
    System.setOut(
        new PrintStream(before) {
          @Override
          public void println(String line) {
            onLine.accept(line);
          }
        });
    try {
      return job.get();
    } finally {
      System.setOut(before);
    }
  }

  private static double squaredError(List<Sample> rows) {
    double mean = rows.stream().mapToDouble(Sample::label).average().orElse(0);
    return rows.stream().mapToDouble(row -> (row.label() - mean) * (row.label() - mean)).sum();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void theBestSplitIsThatOfAnExhaustiveSearch(boolean sparse) throws IOException {
    SampleSet samples = sparse ? Generated.wide(spark, 400, 100, 2) : Digits.samples(spark);
    List<Sample> rows = samples.rows().collect();
    IdentityHashMap<Sample, double[]> dense = new IdentityHashMap<>();
    rows.forEach(row -> dense.put(row, row.toVector(samples.width()).toArray()));
    ToDoubleBiFunction<Integer, Double> gain =
        (feature, threshold) ->
            squaredError(rows)
                - rows.stream()
                    .collect(Collectors.partitioningBy(row -> dense.get(row)[feature] <= threshold))
                    .values()
                    .stream()
                    .mapToDouble(JobsTest::squaredError)
                    .sum();
    double best =
        IntStream.range(0, samples.width() * 16)
            .mapToDouble(i -> gain.applyAsDouble(i / 16, (double) (i % 16)))
            .max()
            .orElseThrow();
    BestSplit.TreeSplit found =
        watchingOutput(lines::add, () -> new BestSplit(255).find(samples, 3));
    assertThat(lines)
        .containsExactly("[rank 0] summed " + samples.width() + " histograms of 255 bins");
    assertThat(found.gain()).isCloseTo(best, within(1e-7));
    assertThat(gain.applyAsDouble(found.feature(), found.threshold()))
        .isCloseTo(best, within(1e-7));
    assertThat(found.left())
        .isEqualTo(
            rows.stream()
                .filter(row -> dense.get(row)[found.feature()] <= found.threshold())
                .count());
  }

  @Test
  void theBloomFilterIsTheSequentialOne() throws IOException {
    BloomFilter expected = BloomFilter.create(5000, 0.02);
    IntStream.range(0, 5000).forEach(i -> expected.putString("user-" + i));
    byte[] found =
        watchingOutput(lines::add, () -> new Bloom(0.02).build(Generated.keys(spark, 5000, 2), 3));
    assertThat(lines).singleElement().asString().startsWith("[rank 0] merged 3 filters of ");
    assertThat(BloomFilter.readFrom(new ByteArrayInputStream(found))).isEqualTo(expected);
  }

  /** The job ends only once the driver has printed a line, so it shows that lines come early. */
  @Test
  void progressArrivesWhileTheGangRuns() throws IOException {
    SampleSet samples = Digits.samples(spark);
    Collectives.RunFunction<Sample, Boolean> body =
        (comm, rows) -> {
          comm.log("started");
          return PRINTED.await(60, TimeUnit.SECONDS);
        };
    boolean seen =
        watchingOutput(
            line -> PRINTED.countDown(), () -> Collectives.on(samples.rows()).ranks(1).run(body));
    assertThat(seen).isTrue();
  }
}
