package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A lazy result is a plan like any other. */
class PlanTest {
  private static SparkSession spark;
  private LongAccumulator read;

  @BeforeAll
  static void start(@TempDir Path warehouse) {
    spark = Sparks.start("local[4]", "spark.sql.warehouse.dir=" + warehouse);
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  /** Counts the rows that are read. */
  private Dataset<Row> counted(Dataset<Row> rows) {
    LongAccumulator count = spark.sparkContext().longAccumulator();
    read = count;
    return rows.map(
        (MapFunction<Row, Row>)
            row -> {
              count.add(1);
              return row;
            },
        rows.encoder());
  }

  private static Dataset<Row> rows() {
    return Mc2Test.rows(spark, 3, "id % 3", "5");
  }

  private static Dataset<Row> scored(Dataset<Row> rows) {
    return Mc2.groupedMatMul(Mc2Test.weights(spark, "5", "7")).ranks(2).transform(rows);
  }

  private static Map<String, UnaryOperator<Dataset<Row>>> lazyCalls() {
    return Map.of(
        "groupedMatMul", PlanTest::scored,
        "batchMatMul",
            rows ->
                Mc2.batchMatMulReduceScatterAllToAll(Mc2Test.weights(spark, "5", "7"))
                    .mesh(2, 1)
                    .transform(rows),
        "gramian", rows -> Mc2.gramian("x").transform(rows),
        "allReduce", rows -> Collectives.on(rows).allReduce("x", ReduceOp.SUM),
        "reduceScatter", rows -> Collectives.on(rows).reduceScatter("x", ReduceOp.SUM),
        "allGather", rows -> Collectives.on(rows).allGather("x"),
        "mapPartitions",
            rows -> Collectives.on(rows).mapPartitions((comm, own) -> own, rows.encoder()));
  }

  /** What the operators of a query that has run gave, as the SQL tab shows it. */
  private static List<Long> rowsOfGangs(Dataset<Row> query) {
    return Plans.metric(query, "number of output rows");
  }

  @Test
  void makingOneReadsNoRowAndExplainNamesIt() {
    lazyCalls()
        .forEach(
            (name, call) -> {
              Dataset<Row> result = call.apply(counted(rows()).repartition(5));
              assertThat(result.queryExecution().executedPlan().toString())
                  .containsPattern("(Mc2|Collectives)\\." + name);
              assertThat(read.value()).as(name).isZero();
              assertThat(result.collectAsList()).isNotEmpty();
              assertThat(read.value()).as(name).isEqualTo(60);
            });
  }

  @Test
  void runRunsAShuffledQueryOnce() {
    long count =
        Collectives.on(counted(rows()).repartition(5))
            .ranks(2)
            .run((comm, own) -> comm.sum(StreamSupport.stream(own.spliterator(), false).count()));
    assertThat(count).isEqualTo(60);
    assertThat(read.value()).isEqualTo(60);
  }

  @Test
  void aViewSeesTheTableAsItIsNow() {
    rows().where("id < 10").write().saveAsTable("growing");
    scored(spark.table("growing")).createOrReplaceTempView("scores");
    Collectives.on(spark.table("growing").selectExpr("array(id) AS v"))
        .ranks(1)
        .allReduce("v", ReduceOp.SUM)
        .createOrReplaceTempView("sums");
    assertThat(spark.table("scores").collectAsList()).hasSize(10);
    rows().where("id >= 10").write().insertInto("growing");
    Mc2Test.assertProducts(spark.table("scores").orderBy("id"), false, g -> 7);
    assertThat(spark.table("sums").first().getList(1)).containsExactly(1770L);
  }

  @Test
  void soDoesAnotherSession() {
    scored(rows()).createOrReplaceGlobalTempView("shared");
    Mc2Test.assertProducts(spark.newSession().table("global_temp.shared"), false, g -> 7);
  }

  @Test
  void theSessionsSettingsReachTheTasks(@TempDir Path folder) throws IOException {
    Files.writeString(
        folder.resolve("dates.csv"), "2020-01-05,1\n2020-1-5,1\n2020-01-05 or so,1\n");
    SparkSession legacy = spark.newSession();
    legacy.conf().set("spark.sql.legacy.timeParserPolicy", "LEGACY");
    Dataset<Row> days =
        legacy
            .read()
            .schema("day DATE, n DOUBLE")
            .csv(folder.toString())
            .groupBy("day")
            .sum("n")
            .where("day is not null")
            .selectExpr("array(`sum(n)`) AS v");
    double sparks = days.select("v").first().<Double>getList(0).get(0);
    assertThat(sparks).isEqualTo(3);
    assertThat(Collectives.on(days).reduce("v", ReduceOp.SUM).toDoubleArray())
        .containsExactly(sparks);
    assertThat(Collectives.on(days).allReduce("v", ReduceOp.SUM).first().getList(1))
        .containsExactly(sparks);
    assertThat(
            Collectives.on(days)
                .aggregate(1, (sum, row) -> sum[0] += row.<Double>getList(0).get(0), ReduceOp.SUM))
        .containsExactly(sparks);
  }

  @Test
  void filtersAndLimitsComeFirst() {
    List<Row> all = scored(rows()).collectAsList();
    Dataset<Row> one = scored(rows()).where("id = 7");
    assertThat(one.collectAsList()).containsExactly(all.get(7));
    assertThat(rowsOfGangs(one)).containsExactly(1L);

    Dataset<Row> mixed = scored(rows()).where("id < 20 and y[0] > 0").select("id");
    assertThat(mixed.collectAsList())
        .map(row -> row.getLong(0))
        .isNotEmpty()
        .isEqualTo(
            all.subList(0, 20).stream()
                .filter(row -> Sparks.values(row, "y").get(0) > 0)
                .map(row -> row.getLong(0))
                .toList());
    assertThat(rowsOfGangs(mixed)).containsExactly(20L);

    Dataset<Row> source = counted(rows());
    assertThat(scored(source).limit(2).collectAsList()).isEqualTo(all.subList(0, 2));
    assertThat(read.value())
        .as("two of each partition, and one to look ahead")
        .isLessThanOrEqualTo(9);
  }

  @Test
  void rowsThatAreFilteredOutNeverArrive() {
    Dataset<Row> some = rows().withColumn("x", functions.expr("if(id % 2 = 0, x, null)"));
    Dataset<Row> twice =
        Mc2.groupedMatMul(Mc2Test.weights(spark, "7", "2"))
            .inputCol("y")
            .outputCol("z")
            .transform(scored(some));
    assertThat(twice.where("x is not null").select("z").collectAsList()).hasSize(30);
  }

  @Test
  void anOperatorWhoseColumnIsNotReadVanishes() {
    Dataset<Row> result = scored(rows().withColumn("group", functions.lit("has no weights")));
    assertThat(result.count()).isEqualTo(60);
    Dataset<Row> ids = result.orderBy("group").select("id");
    assertThat(ids.collectAsList()).hasSize(60);
    assertThat(ids.queryExecution().executedPlan().toString()).doesNotContain("Mc2");
    assertThatThrownBy(result::collectAsList).hasMessageContaining("a group with no weights");
  }

  @Test
  void aFileSourceReadsOnlyWhatIsNeeded(@TempDir Path folder) {
    rows().withColumn("note", functions.lit("unread")).write().parquet(folder + "/rows");
    Dataset<Row> query = scored(spark.read().parquet(folder + "/rows")).where("id = 7").select("y");
    assertThat(query.queryExecution().executedPlan().toString())
        .contains("EqualTo(id,7)")
        .doesNotContain("note");
    assertThat(query.collectAsList()).hasSize(1);
  }

  @Test
  void theInputsColumnsAndAliasResolve() {
    Dataset<Row> in = rows().as("t");
    Dataset<Row> out = scored(in);
    assertThat(out.select(in.col("id"), functions.col("t.group"), out.col("y")).collectAsList())
        .hasSize(60);
  }

  @Test
  void aResultJoinsItselfAndIsCached() {
    Dataset<Row> out = scored(rows());
    List<Row> all = out.collectAsList();
    assertThat(
            out.as("a")
                .join(out.as("b"), functions.expr("a.id + 1 = b.id"))
                .orderBy("a.id")
                .select("a.y", "b.y")
                .collectAsList())
        .isEqualTo(
            IntStream.range(0, 59)
                .mapToObj(i -> RowFactory.create(all.get(i).get(3), all.get(i + 1).get(3)))
                .toList());

    Dataset<Row> cached = scored(counted(rows())).cache();
    assertThat(cached.count()).isEqualTo(60);
    assertThat(cached.where("id = 3").collectAsList()).containsExactly(all.get(3));
    assertThat(read.value()).isEqualTo(60);
    cached.unpersist();
  }

  @Test
  void aSmallResultIsBroadcastInAJoin() {
    Dataset<Row> large = spark.range(100_000_000).toDF("key");
    Dataset<Row> five = scored(rows().limit(5));
    assertThat(large.join(five, functions.expr("key = id")).queryExecution().sparkPlan().toString())
        .containsPattern("BroadcastHashJoin.*BuildRight");
  }

  @Test
  void aStreamIsSentToForeachBatch() {
    Dataset<Row> stream =
        spark.readStream().format("rate").load().selectExpr("0 AS group", "array(1d) AS x");
    lazyCalls()
        .values()
        .forEach(
            call ->
                assertThatIllegalArgumentException()
                    .isThrownBy(() -> call.apply(stream))
                    .withMessageContaining("foreachBatch"));
  }
}
