package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Shells, hosts and limits that are not the usual ones. */
class SurroundingsTest {
  /** A loopback address on which the driver does not listen. */
  private static final String NOWHERE = "127.0.0.9";

  @Test
  void localModeNeedsNoReachableDriverHost() {
    try (SparkSession spark =
        Sparks.start(
            "local[2]", "spark.driver.host=" + NOWHERE, "spark.driver.bindAddress=127.0.0.1")) {
      assertThat(
              Collectives.on(Sparks.numbers(spark, 2, 2))
                  .option("startTimeout", "10s")
                  .<Long>run((comm, items) -> comm.sum(1L)))
          .isEqualTo(2);
    }
  }

  /** spark-shell keeps the values of a line in one object, which a closure takes along whole. */
  @Test
  void buildersMayTravelWithAClosure() {
    try (SparkSession spark = Sparks.start("local[2]")) {
      Dataset<Row> weights = Mc2Test.weights(spark, "5", "7");
      JavaRDD<Tensor> shards = Sparks.numbers(spark, 2, 2).map(i -> Tensor.of(new float[1]));
      JavaRDD<List<Tensor>> lists = shards.map(List::of);
      Collectives.OnRdd<Integer> builder = Collectives.on(Sparks.numbers(spark, 2, 2));
      List<Object> line =
          List.of(
              builder,
              Collectives.on(weights),
              LocalGroup.of(2).resource("gpu", "0"),
              Mc2.groupedMatMul(weights),
              Mc2.batchMatMulReduceScatterAllToAll(weights),
              Mc2.gramian("x"),
              Mc2.moe("model", "block"),
              Mc2.groupedMatMul(lists),
              Mc2.batchMatMulReduceScatterAllToAll(shards),
              Mc2.allToAllAllGatherBatchMatMul(shards),
              Mc2.matMulAllReduce(shards),
              Mc2.allToAllVGroupedMatMul(shards));
      assertThat(builder.<Long>run((comm, items) -> comm.sum((long) line.size()))).isEqualTo(24);
    }
  }

  @Test
  void aTraceGoesToTheFileSystemThatItsUriNames(@TempDir Path folder) {
    try (SparkSession spark =
        Sparks.start(
            "local[2]",
            "spark.hadoop.fs.viewfs.mounttable.shared.link./traces=" + folder.toUri())) {
      Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark, 2, 2));
      gang.option("trace", "viewfs://shared/traces").run((comm, items) -> comm.sum(1L));
      assertThat(folder.toFile().list()).anyMatch(name -> name.matches("local-.*\\.json"));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> gang.option("trace", "nothing:///traces").run((comm, items) -> 0))
          .withMessageContaining("Setting 'trace' is 'nothing:///traces'");
    }
  }

  @Test
  void theLimitOnOpenFilesIsNamed() throws Exception {
    String output =
        Sparks.run(
            List.of(
                "sh",
                "-c",
                "ulimit -n 600 && exec timeout 60 \"$@\"",
                "sh",
                ProcessHandle.current().info().command().orElseThrow(),
                "-cp",
                System.getProperty("java.class.path"),
                SplitsForEver.class.getName()));
    assertThat(output).contains("limit on open files, 600", "ulimit -n").doesNotContain("firewall");
  }

  static final class SplitsForEver {
    private SplitsForEver() {}

    public static void main(String[] arguments) {
      try {
        LocalGroup.forEach(
            2,
            comm -> {
              for (int i = 0; i < 100_000; i++) {
                comm.split(0, 0).barrier();
              }
            });
      } catch (CollectiveException e) {
        System.out.println(e.getMessage());
      }
    }
  }
}
