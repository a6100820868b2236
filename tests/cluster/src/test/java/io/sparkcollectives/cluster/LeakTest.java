package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.GroupedMatMulAllReduce;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.IOException;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.bytedeco.javacpp.Pointer;
import org.junit.jupiter.api.Test;

class LeakTest {
  private record Level(
      long threads, long descriptors, long nativeObjects, long nativeBytes, long sharedFiles) {
    static Level now() throws IOException {
      try (Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"));
          Stream<Path> shared = Files.list(Path.of("/dev/shm"))) {
        return new Level(
            Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("collectives-"))
                .count(),
            descriptors.filter(LeakTest::isSocketOrSelector).count(),
            Pointer.totalCount(),
            Pointer.totalBytes(),
            shared.count()
                + Files.readAllLines(Path.of("/proc/self/maps")).stream()
                    .filter(line -> line.contains("/dev/shm/"))
                    .count());
      }
    }
  }

  private static boolean isSocketOrSelector(Path descriptor) {
    try {
      return Files.readSymbolicLink(descriptor)
          .toString()
          .matches("(socket|anon_inode|/dev/shm).*");
    } catch (IOException closedMeanwhile) {
      return false;
    }
  }

  /** The collector frees allocated tensors, once the tasks have let go of them. */
  private static void settle() throws InterruptedException {
    Thread.sleep(2000);
    System.gc();
    Thread.sleep(500);
  }

  private static long directBytes() {
    System.gc();
    return ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
        .mapToLong(BufferPoolMXBean::getMemoryUsed)
        .sum();
  }

  @Test
  void twoHundredGangsLeaveNothingBehind() throws Exception {
    try (SparkSession spark = Sparks.start("local[3]")) {
      runGangs(spark, 10);
      settle();
      Level first = Level.now();
      long direct = directBytes();
      runGangs(spark, 200);
      settle();
      // The collector may meanwhile have freed what earlier tests left.
      assertThat(Level.now())
          .usingRecursiveComparison()
          .withEqualsForType((now, before) -> now <= before, Long.class)
          .isEqualTo(first);
      // The buffer pool may have grown a little in a busier moment.
      assertThat(directBytes()).isLessThan(direct + (4 << 20));
    }
    assertThat(Level.now().threads()).isZero();
  }

  @Test
  void weightsLeaveTheDriverWithTheirLastPlan() throws Exception {
    try (SparkSession spark = Sparks.start("local[2]")) {
      Dataset<Row> weights =
          spark.range(1024).selectExpr("id AS row", "array_repeat(rand(1), 1024) AS values");
      Callable<Long> stored =
          () -> {
            System.gc();
            return spark.sparkContext().env().memoryManager().storageMemoryUsed();
          };
      Mc2.groupedMatMul(weights)
          .transform(spark.sql("SELECT array_repeat(1d, 1024) AS x"))
          .collect();
      assertThat(spark.sparkContext().env().memoryManager().storageMemoryUsed())
          .isGreaterThan(8 << 20);
      Sparks.await("the broadcast goes", Duration.ofSeconds(30), () -> stored.call() < 1 << 20);
    }
  }

  /** Runs gangs. Of every five, one fails and one is cancelled. */
  private static void runGangs(SparkSession spark, int count) throws Exception {
    for (int i = 0; i < count; i++) {
      WatchedGang watched = WatchedGang.of(3);
      boolean failing = i % 5 == 1;
      if (i % 5 != 2) {
        watched.release();
      }
      Future<List<Long>> job =
          watched
              .on(spark)
              .mapPartitions(
                  (comm, items) -> {
                    try (var op =
                        GroupedMatMulAllReduce.on(comm)
                            .weights(List.of(Tensor.zeros(ElementType.FLOAT32, 64, 256)))
                            .prepare()) {
                      if (failing && comm.rank() == 1) {
                        throw new IOException("on purpose");
                      }
                      op.run(List.of(Tensor.zeros(ElementType.FLOAT32, 100, 64)));
                      return List.of(watched.work(comm.split(0, 0), () -> items)).iterator();
                    }
                  })
              .collectAsync();
      if (i % 5 == 2) {
        watched.awaitStart();
        job.cancel(true);
      } else if (failing) {
        assertThatThrownBy(job::get).hasStackTraceContaining("on purpose");
      } else {
        assertThat(job.get()).containsOnly(WatchedGang.expected());
      }
    }
  }
}
