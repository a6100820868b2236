package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;

/**
 * A gang that a test can watch and disturb. Its ranks keep reducing a heap tensor and an allocated
 * one until they are released, and note in a folder where they run and what they are told.
 */
record WatchedGang(String folder, int ranks) implements Serializable {
  private static final int LENGTH = 1 << 17;

  static WatchedGang of(int ranks) throws IOException {
    return new WatchedGang(
        Files.createTempDirectory(Sparks.ROOT.resolve("tests/cluster/target"), "stage").toString(),
        ranks);
  }

  Collectives.OnRdd<Integer> on(SparkSession spark) {
    return Collectives.on(Sparks.numbers(spark, 100, ranks)).ranks(ranks);
  }

  /** Gives {@link #expected} on every rank. */
  long work(Communicator comm, Iterable<Integer> items) throws IOException {
    int attempt = TaskContext.get().stageAttemptNumber();
    long own = 0;
    for (int item : items) {
      own += item;
    }
    write("started-" + attempt + "-" + comm.rank(), String.valueOf(ProcessHandle.current().pid()));
    try {
      long[] data = new long[LENGTH];
      Tensor allocated = comm.allocate(ElementType.INT64, LENGTH);
      String linked = "linked-" + attempt + "-" + comm.rank();
      do {
        for (int i = 0; i < LENGTH; i++) {
          data[i] = own * i;
        }
        allocated.asLongBuffer().put(data);
        comm.allReduce(allocated, ReduceOp.SUM);
        comm.allReduce(Tensor.of(data), ReduceOp.SUM);
        if (!has(linked)) {
          write(linked, "");
        }
      } while (comm.min(has("released") ? 1L : 0L) == 0);
      assertThat(allocated).isEqualTo(Tensor.of(data));
      return Arrays.stream(data).sum();
    } catch (CollectiveException e) {
      write("told-" + attempt + "-" + comm.rank(), e.getMessage());
      throw e;
    }
  }

  static long expected() {
    return 4950L * LENGTH * (LENGTH - 1) / 2;
  }

  JavaRDD<Long> lazily(Collectives<Integer> gang) {
    return gang.mapPartitions((comm, items) -> List.of(work(comm, () -> items)).iterator());
  }

  void awaitStart() throws Exception {
    Sparks.await(
        "all ranks start",
        () -> IntStream.range(0, ranks).allMatch(rank -> has("started-0-" + rank)));
  }

  /** Links open on first use, and one that is cut before that looks like a firewall. */
  void awaitLinks() throws Exception {
    Sparks.await(
        "all ranks link",
        () -> IntStream.range(0, ranks).allMatch(rank -> has("linked-0-" + rank)));
  }

  long pid(int rank) throws IOException {
    return Long.parseLong(read("started-0-" + rank));
  }

  /** A rank that does not share the given one's executor. */
  int peerOf(int rank) throws IOException {
    int peer = 0;
    while (pid(peer) == pid(rank)) {
      peer++;
    }
    return peer;
  }

  /** What a rank's call threw in the first attempt. */
  String awaitFailure(int rank, Duration limit) throws Exception {
    Sparks.await("rank " + rank + " is told", limit, () -> has("told-0-" + rank));
    return read("told-0-" + rank);
  }

  void release() throws IOException {
    write("released", "");
  }

  long starts() throws IOException {
    try (Stream<Path> files = Files.list(Path.of(folder))) {
      return files.filter(file -> file.getFileName().toString().startsWith("started")).count();
    }
  }

  boolean has(String name) {
    return Files.exists(Path.of(folder, name));
  }

  private String read(String name) throws IOException {
    return Files.readString(Path.of(folder, name));
  }

  void write(String name, String text) throws IOException {
    Path draft = Files.writeString(Files.createTempFile(Path.of(folder), "draft", ""), text);
    Files.move(draft, Path.of(folder, name), StandardCopyOption.ATOMIC_MOVE);
  }
}
