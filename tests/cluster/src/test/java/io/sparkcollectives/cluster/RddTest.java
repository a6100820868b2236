package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.StreamSupport;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.AccumulableInfo;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.storage.RDDBlockId;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scala.reflect.ClassTag$;

class RddTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = Sparks.start("local[4]");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static List<List<Integer>> itemsByRank(Collectives<Integer> gang) {
    return gang.run(
        (comm, items) -> {
          List<Integer> mine = new ArrayList<>();
          items.forEach(mine::add);
          return comm.allGatherObjects(mine);
        });
  }

  private static JavaRDD<Long> totals(JavaRDD<Integer> input) {
    return Collectives.on(input)
        .mapPartitions(
            (comm, items) -> {
              long sum = 0;
              while (items.hasNext()) {
                sum += items.next();
              }
              return List.of((long) comm.rank(), comm.sum(sum)).iterator();
            });
  }

  @Test
  void rankGetsItsPartitionWithoutAShuffle() {
    assertThat(itemsByRank(Collectives.on(Sparks.numbers(spark, 6, 3))))
        .containsExactly(List.of(0, 1), List.of(2, 3), List.of(4, 5));
    assertThat(totals(Sparks.numbers(spark, 6, 3)).toDebugString().split("ShuffledRDD\\[", -1))
        .hasSize(2);
  }

  @Test
  void otherCountsAreDealtOutInOrder() {
    assertThat(itemsByRank(Collectives.on(Sparks.numbers(spark, 7, 1)).ranks(3)))
        .containsExactly(List.of(0, 3, 6), List.of(1, 4), List.of(2, 5));
    assertThat(itemsByRank(Collectives.on(Sparks.numbers(spark, 1000, 9))))
        .hasSize(4)
        .allSatisfy(items -> assertThat(items).isSorted().hasSizeBetween(240, 260));
  }

  @Test
  void unionsAndCoalescedInputsWork() {
    JavaRDD<Integer> half = Sparks.numbers(spark, 2, 1);
    assertThat(itemsByRank(Collectives.on(half.union(half.map(i -> i + 2)))))
        .containsExactly(List.of(0, 1), List.of(2, 3));
    assertThat(totals(Sparks.numbers(spark, 10, 8).coalesce(2)).collect())
        .containsExactly(0L, 45L, 1L, 45L);
  }

  @Test
  void emptyPartitionsOrNone() {
    assertThat(totals(Sparks.numbers(spark, 2, 4)).collect())
        .containsExactly(0L, 1L, 1L, 1L, 2L, 1L, 3L, 1L);
    JavaRDD<Integer> none = new JavaSparkContext(spark.sparkContext()).emptyRDD();
    assertThat(totals(none).collect()).containsExactly(0L, 0L);
    assertThat(itemsByRank(Collectives.on(none).ranks(2))).containsExactly(List.of(), List.of());
    assertThat(Collectives.on(none).aggregate(2, (acc, i) -> acc[0]++, ReduceOp.PROD))
        .containsExactly(1, 1);
  }

  @Test
  void resultsAreOrdinaryRdds() {
    JavaRDD<Long> result = totals(Sparks.numbers(spark, 10, 2));
    assertThat(result.first()).isZero();
    assertThat(result.take(3)).containsExactly(0L, 45L, 1L);
    assertThat(result.union(totals(Sparks.numbers(spark, 3, 1))).coalesce(1).collect())
        .containsExactly(0L, 45L, 1L, 45L, 0L, 3L);
    assertThat(result.keyBy(v -> v).join(result.keyBy(v -> v)).count()).isEqualTo(6);
    assertThat(totals(result.map(Long::intValue)).collect()).containsExactly(0L, 91L, 1L, 91L);
  }

  @Test
  void anEvictedPartOfACachedResultDoesNotRunOneRankAlone() {
    JavaRDD<Long> result = totals(Sparks.numbers(spark, 10, 2)).cache();
    List<Long> before = result.collect();
    SparkEnv.get().blockManager().removeBlock(new RDDBlockId(result.id(), 1), true);
    assertThat(result.collect()).isEqualTo(before).containsExactly(0L, 45L, 1L, 45L);
  }

  @Test
  void aLimitDoesNotCutCallsInALazyIteratorShort() {
    JavaRDD<Long> lazy =
        Collectives.on(Sparks.numbers(spark, 2, 2))
            .mapPartitions((comm, items) -> LongStream.range(0, 50).map(comm::sum).iterator());
    assertThat(lazy.take(2)).containsExactly(0L, 2L);
  }

  @Test
  void itemsAreComputedOnceAndReadOften() {
    var computed = spark.sparkContext().longAccumulator();
    JavaRDD<Integer> input =
        Sparks.numbers(spark, 10, 2)
            .map(
                i -> {
                  computed.add(1);
                  return i;
                });
    long total =
        Collectives.on(input)
            .run(
                (comm, items) ->
                    comm.sum(
                        LongStream.range(0, 3)
                            .map(
                                pass ->
                                    StreamSupport.stream(items.spliterator(), false)
                                        .mapToLong(i -> i)
                                        .sum())
                            .sum()));
    assertThat(total).isEqualTo(135);
    assertThat(computed.sum()).isEqualTo(10);
    assertThat(spark.sparkContext().getPersistentRDDs().contains(input.id() + 1)).isFalse();
  }

  @Test
  void anyValueComesBack() {
    Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark, 2, 2));
    assertThat(gang.<Object>run((comm, items) -> null)).isNull();
    assertThat(gang.<Optional<Integer>>run((comm, items) -> Optional.of(comm.size()))).contains(2);
  }

  @ParameterizedTest
  @CsvSource({"10,1", "500000,1", "600000,2"})
  void onlyALargeValueTakesASecondStage(int bytes, int stages) throws Exception {
    List<Integer> ended = new CopyOnWriteArrayList<>();
    SparkListener listener =
        new SparkListener() {
          @Override
          public void onStageCompleted(SparkListenerStageCompleted stage) {
            ended.add(stage.stageInfo().stageId());
          }
        };
    byte[] value = new byte[bytes];
    new Random(bytes).nextBytes(value);
    spark.sparkContext().listenerBus().waitUntilEmpty();
    spark.sparkContext().addSparkListener(listener);
    byte[] found = Collectives.on(Sparks.numbers(spark, 2, 2)).run((comm, items) -> value);
    spark.sparkContext().listenerBus().waitUntilEmpty();
    spark.sparkContext().removeSparkListener(listener);
    assertThat(found).isEqualTo(value);
    assertThat(ended).hasSize(stages);
  }

  @Test
  void scalaForm() {
    RDD<Object> sums =
        Collectives.on(Sparks.numbers(spark, 6, 2).rdd())
            .mapPartitions(
                (comm, items) ->
                    scala.collection.Iterator$.MODULE$.single(
                        (Object) comm.sum((long) items.size())),
                ClassTag$.MODULE$.apply(long.class));
    assertThat((long[]) sums.collect()).containsExactly(6, 6);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 4, 11})
  void aggregate(int partitions) {
    Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark, 10, partitions));
    assertThat(gang.aggregate(3, (acc, i) -> acc[i % 3] += i, ReduceOp.SUM))
        .containsExactly(18, 12, 15);
    assertThat(gang.ranks(3).aggregate(1, (acc, i) -> acc[0] *= i + 1, ReduceOp.PROD))
        .containsExactly(3628800);
    assertThat(gang.aggregate(2, (acc, i) -> acc[0] = Math.max(acc[0], -1 - i), ReduceOp.MAX))
        .containsExactly(-1, Double.NEGATIVE_INFINITY);
  }

  @Test
  void aReusedAccumulatorStartsAtTheIdentity() {
    int length = 200_000;
    double[] expected = new double[length];
    Arrays.setAll(expected, i -> i < 30 ? i + 2 : 1);
    assertThat(
            Collectives.on(Sparks.numbers(spark, 30, 15))
                .ranks(2)
                .aggregate(length, (acc, i) -> acc[i] *= i + 2, ReduceOp.PROD))
        .isEqualTo(expected);
  }

  /** Item i touches i * step positions, so the partitions' sums go from sparse to dense. */
  @ParameterizedTest
  @ValueSource(ints = {0, 1, 100, 3000})
  void sparseAndDenseAccumulatorsAddUp(int step) {
    int length = 200_000;
    Collectives.Adder<Integer> adder =
        (acc, i) -> IntStream.range(0, i * step).forEach(j -> acc[(7 * j + i) % length] += j - i);
    double[] expected = new double[length];
    for (int i = 0; i < 30; i++) {
      for (int j = 0; j < i * step; j++) {
        expected[(7 * j + i) % length] += j - i;
      }
    }
    assertThat(
            Collectives.on(Sparks.numbers(spark, 30, 15))
                .ranks(2)
                .aggregate(length, adder, ReduceOp.SUM))
        .isEqualTo(expected);
  }

  @Test
  void shuffledSumsHaveTheSameBitsOnEveryRun() {
    Set<Double> sums = new HashSet<>();
    for (int run = 0; run < 5; run++) {
      sums.add(
          Collectives.on(Sparks.numbers(spark, 5000, 13))
              .ranks(3)
              .run(
                  (comm, items) ->
                      comm.sum(
                          StreamSupport.stream(items.spliterator(), false)
                              .map(i -> Math.tan(i) * 1e9)
                              .reduce(0.0, Double::sum))));
    }
    assertThat(sums).hasSize(1);
  }

  @Test
  void anErrorBeforeTheShuffleIsNotRetried() throws IOException {
    WatchedGang notes = WatchedGang.of(2);
    Collectives.Adder<Integer> broken =
        (acc, i) -> {
          if (i == 5) {
            notes.write("started-" + UUID.randomUUID(), "");
            throw new IOException("five is bad");
          }
        };
    assertThatThrownBy(
            () ->
                Collectives.on(Sparks.numbers(spark, 10, 7))
                    .ranks(2)
                    .aggregate(1, broken, ReduceOp.SUM))
        .isInstanceOf(CollectiveException.class)
        .cause()
        .isInstanceOf(IOException.class)
        .hasMessage("five is bad");
    assertThat(notes.starts()).isEqualTo(1);
  }

  @Test
  void badArguments() {
    Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark, 2, 2));
    Object captured = new Object();
    assertThatIllegalArgumentException()
        .isThrownBy(() -> gang.run((comm, items) -> captured.toString()))
        .withMessageContaining("NotSerializableException");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> gang.ranks(0))
        .withMessageContaining("ranks is 0");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> gang.aggregate(1, (acc, i) -> {}, ReduceOp.AVG))
        .withMessageContaining("SUM, PROD, MIN or MAX");
    assertThatThrownBy(() -> gang.ranks(5).run((comm, items) -> 1))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("5 ranks", "4 slots", "local[5]");
  }

  @Test
  void settingsComeFromTheSessionAndOptionsOverrideThem() {
    Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark, 2, 2));
    Collectives.RunFunction<Integer, Long> oneIsLate =
        (comm, items) -> {
          Thread.sleep(comm.rank() * 1000L);
          return comm.sum(1L);
        };
    try {
      spark.conf().set("spark.collectives.timeout", "200ms");
      assertThatThrownBy(() -> gang.run(oneIsLate)).hasMessageContaining("timeout = 200ms");
      assertThat(gang.option("timeout", "1min").run(oneIsLate)).isEqualTo(2);
      spark.conf().set("spark.collectives.timout", "1s");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> gang.run(oneIsLate))
          .withMessageContainingAll("timout", "startTimeout");
    } finally {
      spark.conf().unset("spark.collectives.timeout");
      spark.conf().unset("spark.collectives.timout");
    }
  }

  @Test
  void jobsAreLabelledAndEachRankReports(@TempDir Path traces) throws Exception {
    List<String> seen = new CopyOnWriteArrayList<>();
    SparkListener listener =
        new SparkListener() {
          @Override
          public void onJobStart(SparkListenerJobStart job) {
            seen.add("job " + job.properties().getProperty("spark.job.description"));
          }

          @Override
          public void onStageCompleted(SparkListenerStageCompleted watched) {
            seen.add("stage " + watched.stageInfo().name());
          }

          @Override
          public void onTaskEnd(SparkListenerTaskEnd task) {
            for (AccumulableInfo gauge :
                Scala.list(task.taskInfo(), "accumulables", AccumulableInfo.class)) {
              seen.add(
                  task.taskInfo().index() + " " + gauge.name().get() + "=" + gauge.update().get());
            }
          }
        };
    spark.sparkContext().addSparkListener(listener);
    Collectives.on(Sparks.numbers(spark, 2, 2))
        .option("trace", traces.toString())
        .run(
            (comm, items) -> {
              Thread.sleep(comm.rank() * 300L);
              comm.broadcast(Tensor.of(new long[100]), 1);
              return 0;
            });
    spark.sparkContext().listenerBus().waitUntilEmpty();
    spark.sparkContext().removeSparkListener(listener);
    assertThat(seen)
        .contains(
            "job Collectives.run on 2 ranks",
            "stage Collectives.run on 2 ranks",
            "0 collectives: calls=1",
            "0 collectives: bytes received=800",
            "1 collectives: bytes sent=800")
        .anyMatch(line -> line.matches("0 collectives: ms waiting=\\d{3,}"))
        .anyMatch(line -> line.matches("1 collectives: ms computing=\\d{3,}"));
    JsonNode trace = new ObjectMapper().readTree(traces.toFile().listFiles()[0]).get("traceEvents");
    assertThat(trace)
        .filteredOn(event -> event.get("name").asText().equals("broadcast #1"))
        .map(event -> event.get("pid").asInt())
        .containsExactly(0, 1);
  }
}
