package io.sparkcollectives.benchmarks;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;

/** Times Mc2.nearest for 10 neighbours on two executors. peers/nearest.py compares Faiss. */
final class NearestBenchmark {

  private NearestBenchmark() {}

  static void run(Report report) throws Exception {
    besideSpark(report);
    beyondMemory(report);
  }

  /**
   * Times one SQL query with our join and with Spark's. Spark's takes so long that it is timed
   * once, and warms the JIT up as it runs. Ours needs runs that only warm up.
   */
  private static void besideSpark(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 2048)) {
      if (spark.version().matches("(3|4\\.[01])\\..*")) {
        System.out.println("Spark " + spark.version() + " has no NEAREST join.");
        return;
      }
      Dataset<Row> rows = new RandomTables(spark, ElementType.FLOAT32, 1, 128).rows(50_400, 10);
      rows.where("id % 126 = 0").cache().createOrReplaceTempView("queries");
      rows.where("id % 126 != 0").cache().createOrReplaceTempView("items");
      for (int turn = 0; turn < 5; turn++) {
        Timing.check(join(spark, true, 100) == join(spark, false, 100), "The join");
      }
      long[] expected = {0};
      double theirs = Timing.seconds(() -> expected[0] = join(spark, false, 1));
      Timing.Contender ours =
          () -> Timing.seconds(() -> Timing.check(join(spark, true, 1) == expected[0], "The join"));
      String work = "400 queries, 50,000 items, 128 wide";
      report.add(work, Timing.alternate(10, 5, ours)[0], "Spark's own join", Samples.of(theirs));
    }
  }

  /** Joins one in {@code every} queries, and gives a checksum of the pairs. */
  private static long join(SparkSession spark, boolean ours, int every) {
    spark.conf().set("spark.collectives.nearestJoin", ours);
    String sql =
        """
        SELECT sum(hash(q.id, i.id)) FROM (SELECT * FROM queries WHERE id DIV 126 % :every = 0) q
        JOIN items i EXACT NEAREST 10 BY DISTANCE vector_l2_distance(q.x, i.x)""";
    return spark.sql(sql, Map.<String, Object>of("every", every)).first().getLong(0);
  }

  /** Searches items of twice an executor's heap and overhead. Each query is one of the items. */
  private static void beyondMemory(Report report) throws Exception {
    int items = 920_000;
    int queries = 1000;
    int width = 512;
    try (SparkSession spark = Clusters.start(2, 512)) {
      RandomTables tables = new RandomTables(spark, ElementType.FLOAT32, 1, width);
      Dataset<Row> found =
          Mc2.nearest(tables.rows(items, 4).selectExpr("id AS item", "x AS v"))
              .queryCol("x")
              .transform(tables.rows(queries, 4))
              .selectExpr("count(*)", "count_if(score = 0 AND id = item)");
      Row expected = RowFactory.create(10L * queries, (long) queries);
      double seconds =
          Timing.seconds(() -> Timing.check(found.first().equals(expected), "nearest"));
      report.row(
          "2 executors with 512 MiB of heap: items | time for 1,000 queries | most that an executor has held",
          Report.size(4L * items * width),
          Report.time(seconds),
          Report.size(Clusters.peakMemory(spark, 2)));
    }
  }
}
