package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The table functions, in a session on which no DataFrame call is ever made. */
class SqlTest {
  private static SparkSession spark;

  @BeforeAll
  static void start(@TempDir Path warehouse) {
    spark = Sparks.start("local[4]", "spark.sql.warehouse.dir=" + warehouse);
    Mc2Test.rows(spark, 5, "id % 3", "4").createOrReplaceTempView("r");
    Mc2Test.weights(spark, "4", "2").createOrReplaceTempView("w");
    Mc2Test.biases(spark, "2").createOrReplaceTempView("b");
    spark.range(0, 10, 1, 3).selectExpr("array(id, 1) AS v").createOrReplaceTempView("pairs");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static String printed(String query) {
    return spark.sql(query).collectAsList().stream()
        .map(SqlTest::printed)
        .collect(Collectors.joining(", "));
  }

  private static String printed(Row row) {
    return row.mkString("[", ", ", "]").replaceAll("\\w+\\(", "[").replace(')', ']');
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT * FROM grouped_matmul(TABLE(r), TABLE(w), TABLE(b))",
        "SELECT * FROM grouped_matmul(weights => TABLE(w), rows => TABLE(r), bias => TABLE(b), layout => 'split', ranks => 3, check => true)",
        "SELECT * FROM GROUPED_MATMUL(TABLE(r), TABLE(w), bias => TABLE(b), LAYOUT => 'By_Group', dtype => NULL, options => map('timeout', '1min'))",
        "SELECT * FROM bmm_reduce_scatter_all_to_all(TABLE(r), TABLE(w), bias => TABLE(b), mesh => array(2, 2), shard_type => 1)",
        "WITH s AS (SELECT * FROM r), m AS (SELECT * FROM w) SELECT t.* FROM grouped_matmul(TABLE(s), TABLE(SELECT * FROM m), bias => TABLE(b)) t"
      })
  void theOperatorsGiveTheProducts(String query) {
    Mc2Test.assertProducts(spark.sql(query), true, g -> 2);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "all_reduce(TABLE(pairs), 'v', ranks => 2) | [0, [45, 10]], [1, [45, 10]]",
        "reduce_scatter(TABLE(pairs), 'v', op => 'max', ranks => 2) | [0, 0, [9]], [1, 1, [1]]",
        "all_gather(TABLE(SELECT * FROM pairs WHERE v[0] < 2), 'v', ranks => 1) | [0, [0, 1, 1, 1]]",
        "gramian(TABLE(pairs), column => 'v') | [0, [285.0, 45.0]], [1, [45.0, 10.0]]"
      })
  void theReductions(String call, String expected) {
    assertThat(printed("SELECT * FROM " + call)).isEqualTo(expected);
  }

  @Test
  void aViewSeesLaterRowsAndWeights() {
    spark.sql("CREATE TABLE xs USING parquet AS SELECT array(2D) AS x");
    spark.sql("CREATE TABLE ws USING parquet AS SELECT 0 AS row, array(3D) AS values");
    // Spark 3.5 stores no view that calls an extension's function.
    String view = spark.version().startsWith("3.") ? "TEMP VIEW" : "VIEW";
    spark.sql("CREATE " + view + " scored AS SELECT y FROM grouped_matmul(TABLE(xs), TABLE(ws))");
    assertThat(printed("SELECT sum(y[0]) FROM scored")).isEqualTo("[6.0]");
    spark.sql("INSERT INTO xs SELECT array(5D)");
    spark.sql("INSERT OVERWRITE ws SELECT 0, array(10D)");
    assertThat(printed("SELECT sum(y[0]) FROM scored")).isEqualTo("[70.0]");
  }

  @Test
  void oneTableMayBeBothArguments() {
    spark.sql(
        "CREATE TEMP VIEW square AS VALUES (0, array(1D, 2D)), (1, array(3D, 4D)) AS t(row, values)");
    assertThat(
            printed(
                "SELECT y FROM grouped_matmul(TABLE(square), TABLE(square), input_col => 'values')"))
        .isEqualTo("[[7.0, 10.0]], [[15.0, 22.0]]");
  }

  /** Spark 3.5 cannot parse these clauses. */
  @ParameterizedTest
  @ValueSource(
      strings = {
        "all_reduce(TABLE(pairs) PARTITION BY (v), 'v')",
        "all_gather(TABLE(pairs) WITH SINGLE PARTITION ORDER BY (v), 'v')",
        "gramian(TABLE(pairs) WITH SINGLE PARTITION, 'v')",
        "grouped_matmul(TABLE(r), weights => TABLE(w) PARTITION BY (row))"
      })
  void aTablesPartitioningIsRefused(String call) {
    assertThatThrownBy(() -> spark.sql("SELECT * FROM " + call))
        .hasMessageContaining(
            spark.version().startsWith("3.")
                ? "PARSE_SYNTAX_ERROR"
                : "expected a plain TABLE(...)");
  }

  @Test
  void theAliasesOfBothTablesResolve() {
    assertThat(
            printed(
                "SELECT a.v[0], b.v[0] FROM nearest(TABLE(SELECT * FROM pairs a), TABLE(SELECT * FROM pairs b), k => 2, query_col => 'v') WHERE a.v[0] = 0"))
        .isEqualTo("[0, 0], [0, 1]");
  }

  @ParameterizedTest
  @ValueSource(strings = {"replicated", "by_group"})
  void aRowsFileMustBeSelectedBeforeTheOperator(String layout, @TempDir Path folder) {
    spark.table("r").write().partitionBy("group").parquet(folder + "/r");
    spark.read().parquet(folder + "/r").createOrReplaceTempView("files");
    String rest = ", TABLE(w), layout => '" + layout + "')";
    assertThatThrownBy(
            () -> printed("SELECT input_file_name(), y FROM grouped_matmul(TABLE(files)" + rest))
        .hasMessageContainingAll("input_file_name()", "before the call");
    assertThat(
            spark
                .sql(
                    "SELECT file, group, y FROM grouped_matmul(TABLE(SELECT *, input_file_name() AS file FROM files)"
                        + rest)
                .collectAsList())
        .hasSize(60)
        .allMatch(row -> row.getString(0).contains("group=" + row.get(1)));
  }

  @Test
  void aFilterRunsBeforeTheOperator() {
    Dataset<Row> some =
        spark.sql(
            "SELECT id, y FROM grouped_matmul(TABLE(SELECT id, group, if(id = 7, x, NULL) AS x FROM r), TABLE(w)) WHERE id = 7");
    List<Row> all =
        spark.sql("SELECT id, y FROM grouped_matmul(TABLE(r), TABLE(w))").collectAsList();
    assertThat(some.collectAsList()).containsExactly(all.get(7));
  }

  @Test
  void weightsAreCheckedWhenTheQueryRunsOrOnRequest() {
    String call = "SELECT * FROM grouped_matmul(TABLE(r), TABLE(SELECT * FROM w WHERE row != 1)";
    Dataset<Row> unchecked = spark.sql(call + ")");
    assertThatThrownBy(unchecked::collectAsList).hasMessageContaining("lacks row 1");
    assertThatThrownBy(() -> spark.sql(call + ", check => true)"))
        .hasMessageContaining("lacks row 1");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "grouped_matmul(TABLE(r)) | lacks the argument weights",
        "grouped_matmul(TABLE(r), 'w') | weights is 'w'; expected TABLE(...)",
        "grouped_matmul(TABLE(r), TABLE(w), inputcol => 'x') | has no argument 'inputcol'",
        "grouped_matmul(TABLE(r), TABLE(w), layout => 'all') | layout is 'all'; expected",
        "all_reduce(TABLE(pairs), 'v', ranks => 1.5) | ranks is '1.5'; expected a whole number",
        "all_reduce(TABLE(pairs), 'v', column => 'v') | has the argument column twice",
        "all_reduce(TABLE(pairs), 'v', ranks => int(rand())) | expected a constant",
        "bmm_reduce_scatter_all_to_all(TABLE(r), TABLE(w), mesh => array(3, 2)) | Ask for fewer with mesh(...)"
      })
  void aBadArgumentIsNamed(String call, String message) {
    assertThatThrownBy(() -> spark.sql("SELECT * FROM " + call)).hasMessageContaining(message);
  }
}
