package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.internal.spark.Lineage;
import io.sparkcollectives.mc2.Metric;
import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.mc2.distributed.Nearest;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares Mc2.nearest with a cross join and a window. 0 ranks means the replicated layout. */
class NearestTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        Sparks.start(
            "local[4,2]",
            "spark.serializer=org.apache.spark.serializer.KryoSerializer",
            "spark.kryo.registrationRequired=true");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  /** The vectors have few distinct values, so that many scores are equal. */
  private static String vector(int seed, String type) {
    return "transform(sequence(1, 5), i -> %s(1 + pmod(hash(id, i, %d), 3)))".formatted(type, seed);
  }

  private static Dataset<Row> queries(int count, int partitions) {
    return spark.range(0, count, 1, partitions).selectExpr("id", vector(1, "float") + " AS q");
  }

  private static Dataset<Row> items(int count, int partitions) {
    return spark
        .range(0, count, 1, partitions)
        .selectExpr("id AS item", vector(2, "float") + " AS v", "repeat('x', int(id % 9)) AS tag");
  }

  private static Nearest nearest(Dataset<Row> items, int ranks) {
    return ranks > 0 ? Mc2.nearest(items).ranks(ranks) : Mc2.nearest(items);
  }

  private static List<Row> byCrossJoin(
      Dataset<Row> queries, Dataset<Row> items, Metric metric, int k) {
    String sum = "aggregate(zip_with(%s, (a, b) -> %s), 0d, (s, x) -> s + x)";
    String score =
        switch (metric) {
          case L2 -> "sqrt(" + sum.formatted("q, v", "pow(a - b, 2)") + ")";
          case DOT -> sum.formatted("q, v", "a * b");
          case COSINE ->
              "%s / (sqrt(%s) * sqrt(%s))"
                  .formatted(
                      sum.formatted("q, v", "a * b"),
                      sum.formatted("q, q", "a * b"),
                      sum.formatted("v, v", "a * b"));
        };
    String order = metric == Metric.L2 ? "score, item" : "score DESC, item";
    return queries
        .crossJoin(items)
        .selectExpr("*", score + " AS score")
        .selectExpr("*", "row_number() OVER (PARTITION BY id ORDER BY " + order + ") AS place")
        .where("place <= " + k)
        .orderBy("id", "place")
        .drop("place")
        .collectAsList();
  }

  @ParameterizedTest
  @CsvSource({"L2,0,5,7", "COSINE,0,1,1", "DOT,4,1,2", "L2,3,7,5", "COSINE,2,2,1", "DOT,1,3,3"})
  void theRowsAreThoseOfAJoinInOrder(Metric metric, int ranks, int queryParts, int itemParts) {
    Dataset<Row> queries = queries(40, queryParts);
    Dataset<Row> items = items(300, itemParts);
    Dataset<Row> result =
        nearest(items, ranks)
            .k(6)
            .metric(metric)
            .option("internal.batchElements", "4000")
            .transform(queries);
    assertThat(result.columns()).containsExactly("id", "q", "item", "v", "tag", "score");
    assertThat(result.collectAsList()).isEqualTo(byCrossJoin(queries, items, metric, 6));
    assertThat(Plans.text(result)).contains(ranks == 0 ? "layout=REPLICATED" : "layout=RING");
    assertThat(Plans.metric(result, "number of ranks")).containsExactly((long) ranks);
  }

  /** A long search need not wait for the very executor that has cached its queries. */
  @ParameterizedTest
  @CsvSource({"300, true", "3000, false"})
  void onlyAShortSearchStaysWithItsExecutor(int count, boolean stays) {
    Dataset<Row> queries = queries(4, 2).cache();
    assertThat(queries.count()).isEqualTo(4);
    Dataset<Row> items = items(count, 2).selectExpr("v", "repeat(string(item), 1000) AS text");
    String home = Lineage.locations(queries.rdd()).get(0);
    assertThat(home).matches("executor_.+_driver");
    assertThat(Lineage.locations(Mc2.nearest(items).k(1).transform(queries).rdd()))
        .containsOnly(stays ? home : home.replaceAll("^executor_|_driver$", ""));
    queries.unpersist();
  }

  /** All items are in the first of many partitions, and take about 30 kB. */
  @ParameterizedTest
  @CsvSource({"60k,REPLICATED", "10k,RING"})
  void skewedItemsAreReplicatedIfTheyFit(String memory, String layout) {
    Dataset<Row> items = items(6000, 20).where("item < 300");
    Dataset<Row> result =
        Mc2.nearest(items).option("weightMemory", memory).transform(queries(9, 2));
    assertThat(result.collectAsList()).isEqualTo(byCrossJoin(queries(9, 2), items, Metric.L2, 10));
    assertThat(Plans.text(result)).contains("layout=" + layout);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 3})
  void aTableMayBeSmallOrEmpty(int ranks) {
    assertThat(nearest(items(4, 6), ranks).k(100_000).transform(queries(3, 2)).collectAsList())
        .isEqualTo(byCrossJoin(queries(3, 2), items(4, 6), Metric.L2, 4));
    for (String none : List.of("false", "rand() > 2")) {
      assertThat(nearest(items(4, 2).where(none), ranks).transform(queries(3, 2)).count()).isZero();
      assertThat(nearest(items(4, 2), ranks).transform(queries(3, 2).where(none)).count()).isZero();
    }
  }

  @Test
  void aTableIsMatchedWithItself() {
    Dataset<Row> points = spark.range(0, 20, 1, 3).selectExpr("id", "array(id * id) AS v");
    List<Row> expected =
        spark.sql("SELECT id, if(id = 0, 1L, id - 1) FROM range(20)").collectAsList();
    for (int ranks : new int[] {0, 2}) {
      Dataset<Row> pairs =
          nearest(points.as("b"), ranks).queryCol("v").k(2).transform(points.as("a"));
      assertThat(pairs.where("a.id != b.id").select("a.id", "b.id").collectAsList())
          .isEqualTo(expected);
      assertThat(pairs.as("x").join(pairs.as("y"), "score").where("score = 0").count())
          .isEqualTo(400);
    }
    points.createOrReplaceTempView("points");
    for (String table : List.of("points", "common")) {
      String sql =
          """
          WITH common AS (SELECT id, first(v) AS v FROM points GROUP BY id)
          SELECT a, b FROM nearest(TABLE(%s), TABLE(%s), k => 2, query_col => 'v') t(a, p, b, v, s)
          WHERE a != b ORDER BY a""";
      assertThat(spark.sql(sql.formatted(table, table)).collectAsList()).isEqualTo(expected);
    }
  }

  @Test
  void vectorsMayBeSparseOrInAStruct() {
    Dataset<Row> items =
        spark.createDataFrame(
            List.of(
                RowFactory.create(1, Vectors.sparse(3, new int[] {2}, new double[] {5})),
                RowFactory.create(2, Vectors.dense(new double[] {3, 4, 0}))),
            new StructType().add("id", "int").add("v", SQLDataTypes.VectorType()));
    Dataset<Row> queries =
        spark.range(1).selectExpr("7 AS id", "named_struct('e', array(0, 0, 12)) AS s");
    Dataset<Row> result = Mc2.nearest(items).queryCol("s.e").scoreCol("d").transform(queries);
    assertThat(result.columns()).containsExactly("id", "s", "id", "v", "d");
    assertThat(result.select(queries.col("id"), items.col("id"), result.col("d")).collectAsList())
        .containsExactly(RowFactory.create(7, 1, 7.0), RowFactory.create(7, 2, 13.0));
  }

  @Test
  void onlyWhatTheQueryReadsIsComputed() {
    String fails = "string(raise_error('read')) AS unread";
    Dataset<Row> items = items(50, 2).selectExpr("*", fails);
    Dataset<Row> queries =
        queries(20, 1)
            .selectExpr("id", "if(id < 5, q, null) AS q", fails.replace("unread", "more"));
    Dataset<Row> result = Mc2.nearest(items).k(2).transform(queries);
    assertThat(result.where("id < 5").count()).isEqualTo(10);
    assertThat(result.select("id", "item").limit(3).collectAsList()).hasSize(3);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          null                                       | holds null
          array(1f, 1f, null, 1f, 1f)                | null at index 2
          array(1f, float('NaN'), 1f, 1f, 1f)        | NaN at index 1
          array(1f, 1f, 1f, float('-Infinity'), 1f)  | -Infinity at index 3
          array(1e200d, 1f, 1f, 1f, 1f)              | a norm of at most 1e+150
          array(1f, 2f)                              | of length 2
          slice(array(1f), 1, 0)                     | an empty vector
          array_repeat(0f, 5)                        | a zero vector
          """)
  void aBadVectorIsRefusedByItsColumn(String bad, String cause) {
    Dataset<Row> items = items(30, 3).selectExpr("if(item = 17, " + bad + ", v) AS v");
    Dataset<Row> queries = queries(30, 3).selectExpr("if(id = 17, " + bad + ", q) AS q");
    for (int ranks : new int[] {0, 2}) {
      assertThatThrownBy(
              nearest(items, ranks).metric(Metric.COSINE).transform(queries(9, 2))::count)
          .hasMessageContainingAll("'items.v'", cause);
      assertThatThrownBy(
              nearest(items(9, 2), ranks).metric(Metric.COSINE).transform(queries)::count)
          .hasMessageContainingAll("'queries.q'", cause);
    }
  }

  @Test
  void badArgumentsAreRefusedAtOnce() {
    Nearest call = Mc2.nearest(items(3, 1));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> call.k(0))
        .withMessageContaining("k is 0");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> call.k(100_001))
        .withMessageContaining("1 to 100,000");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> call.queryCol("none").transform(queries(3, 1)))
        .withMessageContaining("queryCol is 'none'");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> call.itemCol("tag").transform(queries(3, 1)))
        .withMessageContaining("'items.tag' is string");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> call.scoreCol("Item").transform(queries(3, 1)))
        .withMessageContaining("scoreCol is 'Item'");
  }

  @Test
  void theQueriesMayBeAStream(@TempDir Path folder) throws Exception {
    String path = folder.resolve("queries").toString();
    queries(6, 1).write().json(path);
    Dataset<Row> stream = spark.readStream().schema(queries(6, 1).schema()).json(path);
    List<Row> matched = new CopyOnWriteArrayList<>();
    VoidFunction2<Dataset<Row>, Long> sink = (batch, id) -> matched.addAll(batch.collectAsList());
    StreamingQuery running =
        Mc2.nearest(items(40, 2)).transform(stream).writeStream().foreachBatch(sink).start();
    running.processAllAvailable();
    running.stop();
    assertThat(matched).isEqualTo(byCrossJoin(queries(6, 1), items(40, 2), Metric.L2, 10));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> nearest(items(40, 2), 2).transform(stream))
        .withMessageContaining("foreachBatch");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Mc2.nearest(stream).transform(queries(6, 1)))
        .withMessageContaining("items is a stream");
  }
}
