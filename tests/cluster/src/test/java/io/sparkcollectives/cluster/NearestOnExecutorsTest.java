package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.mc2.distributed.Mc2;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * Mc2.nearest on executor JVMs with about 14 MB of storage memory, and a driver that takes 1 MB.
 */
class NearestOnExecutorsTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        Sparks.start(
            "local-cluster[2,1,1024]",
            "spark.memory.fraction=0.02",
            "spark.driver.maxResultSize=1m");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  /** Points on a line, with a kilobyte each. Query i lies just past item 1000 i. */
  private static Dataset<Row> search(int items, int ranks) {
    var call =
        Mc2.nearest(
                spark
                    .range(0, items, 1, 5)
                    .selectExpr("array(float(id), 1f) AS v", "rpad(id, 1000, ' ') AS text"))
            .k(2);
    return (ranks > 0 ? call.ranks(ranks) : call)
        .transform(
            spark.range(0, items / 1000, 1, 3).selectExpr("array(id * 1000 + 0.25d, 1) AS q"))
        .selectExpr("bigint(trim(text))", "score");
  }

  private static List<Row> expected(int items) {
    return spark
        .range(0, items / 500)
        .selectExpr("id DIV 2 * 1000 + id % 2", "if(id % 2 = 0, 0.25d, 0.75d)")
        .collectAsList();
  }

  @Test
  void sharesThatMemoryCannotHoldLieOnDisk() {
    assertThat(search(80_000, 2).collectAsList()).isEqualTo(expected(80_000));
  }

  @Test
  void replicasBypassTheDriverAndOutliveAnExecutor() throws Exception {
    Dataset<Row> result = search(9000, 0);
    assertThat(result.collectAsList()).isEqualTo(expected(9000));
    assertThat(Plans.text(result)).contains("layout=REPLICATED");
    // The same plan runs again, and finds neither the items in memory nor their files.
    for (long pid : Sparks.executorPids()) {
      Sparks.signal("KILL", pid);
    }
    assertThat(result.collectAsList()).isEqualTo(expected(9000));
  }

  /** The winners take 600 MB, in executors of 1 GiB, though the mean item is short. */
  @Test
  void winnersMayBeFarLongerThanOtherItems() {
    Dataset<Row> items =
        spark
            .range(0, 200_000, 1, 4)
            .selectExpr(
                "id", "array(float(id)) AS v", "repeat('x', if(id % 100 = 0, 300000, 1)) AS text");
    Dataset<Row> queries = spark.range(0, 2000, 1, 2).selectExpr("array(float(id * 100)) AS q");
    assertThat(
            Mc2.nearest(items)
                .k(1)
                .transform(queries)
                .selectExpr("sum(id)", "sum(octet_length(text))")
                .first())
        .isEqualTo(RowFactory.create(100L * 1999 * 1000, 2000L * 300_000));
  }
}
