package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares Spark's own EXACT NEAREST join with and without the setting nearestJoin. */
class NearestJoinTest {
  private static final String L2 = "DISTANCE vector_l2_distance";
  private static final String COSINE = "SIMILARITY vector_cosine_similarity";
  private static final String DOT = "SIMILARITY vector_inner_product";
  private static SparkSession spark;

  /** The first rows of each table have no score, or one that is no number. */
  @BeforeAll
  static void start() {
    spark = Sparks.start("local[3]");
    String table =
        """
        SELECT id, if(id %% 3 = 0, null, string(id)) AS name, CASE id
          WHEN 0 THEN null
          WHEN 1 THEN array(1f, null, 1f)
          WHEN 2 THEN array(0f, 0f, 0f)
          WHEN 3 THEN array(1f, float('NaN'), 1f)
          WHEN 4 THEN array(float('Infinity'), 1f, 1f)
          ELSE transform(array(1, 2, 3), i -> float(hash(id, i, %d) / 1e9)) END AS v
        FROM range(0, %d, 1, 4)""";
    spark.sql(table.formatted(1, 30)).createOrReplaceTempView("a");
    spark.sql(table.formatted(2, 200)).createOrReplaceTempView("b");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static Dataset<Row> query(String sql, boolean ours) {
    assumeTrue(!spark.version().matches("(3|4\\.[01])\\..*"), "NOT RUN: it needs Spark 4.2.");
    spark.conf().set("spark.collectives.nearestJoin", ours);
    return spark.sql(sql);
  }

  /** Returns the rows as text, in which NaN equals itself. */
  private static List<String> rows(Dataset<Row> result) {
    return result.collectAsList().stream().map(Row::toString).sorted().toList();
  }

  private static String assertSame(String sql, boolean takenOver) {
    Dataset<Row> theirs = query(sql, false);
    List<String> expected = rows(theirs);
    assertThat(Plans.text(theirs)).doesNotContain("Mc2.nearest");
    Dataset<Row> ours = query(sql, true);
    assertThat(ours.schema()).isEqualTo(theirs.schema());
    assertThat(rows(ours)).as(sql).isNotEmpty().isEqualTo(expected);
    assertThat(Plans.text(ours).contains("Mc2.nearest")).as(sql).isEqualTo(takenOver);
    return Plans.text(ours);
  }

  @ParameterizedTest
  @ValueSource(strings = {L2, COSINE, DOT})
  void nullsAndOuterJoinsGiveSparksRows(String by) {
    String function = by.substring(by.indexOf(' '));
    for (String join : List.of("INNER", "LEFT OUTER")) {
      String from = " FROM a %s JOIN b EXACT NEAREST %d BY " + by + "(a.v, b.v)";
      // Spark breaks ties in any way, and all scores of these queries are equal.
      assertSame("SELECT *" + from.formatted(join, 5) + " WHERE a.id NOT IN (2, 3, 4)", true);
      assertSame("SELECT a.id, " + function + "(a.v, b.v)" + from.formatted(join, 5), true);
      assertSame("SELECT a.id, b.id" + from.formatted(join, 1000), true);
    }
  }

  @Test
  void itemsThatDoNotFitGoToTheRing() {
    spark.conf().set("spark.collectives.weightMemory", "1k");
    try {
      String sql = "SELECT * FROM a LEFT JOIN b EXACT NEAREST 1000 BY " + COSINE + "(a.v, b.v)";
      assertThat(assertSame(sql, true)).contains("layout=RING");
    } finally {
      spark.conf().unset("spark.collectives.weightMemory");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT * FROM a LEFT JOIN (SELECT * FROM b WHERE id < 0) b EXACT NEAREST 2 BY %s(a.v, b.v)",
        "SELECT * FROM c JOIN b EXACT NEAREST 2 BY %s(b.v, reverse(c.v))",
        "SELECT c.id, b.id FROM c JOIN b EXACT NEAREST 2 BY %s(array(1f, 2f, 3f), b.v)",
        "SELECT x.id, y.id FROM c x JOIN c y EXACT NEAREST 3 BY %s(x.v, y.v) WHERE x.id != y.id",
        "SELECT count(*) FROM a JOIN b EXACT NEAREST 3 BY %s(slice(a.v, 1, 0), slice(b.v, 1, 0))",
        "SELECT count(*) FROM (SELECT * FROM a JOIN b EXACT NEAREST 1 BY %s(a.v, b.v) LIMIT 8)",
        "SELECT (SELECT sum(b.id) FROM c JOIN b EXACT NEAREST 2 BY %s(c.v, b.v))"
      })
  void theJoinMayStandAnywhere(String sql) {
    assertSame("WITH c AS (SELECT * FROM a WHERE id > 4) " + sql.formatted(L2), true);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "APPROX NEAREST 2 BY DISTANCE vector_l2_distance(a.v, b.v)",
        "EXACT NEAREST 2 BY SIMILARITY vector_l2_distance(a.v, b.v)",
        "EXACT NEAREST 2 BY DISTANCE vector_inner_product(a.v, b.v)",
        "EXACT NEAREST 2 BY DISTANCE vector_l2_distance(a.v, b.v) + b.id",
        "EXACT NEAREST 2 BY DISTANCE vector_l2_distance(a.v, array(b.v[0], b.v[1], a.v[0]))"
      })
  void anyOtherFormIsLeftToSpark(String form) {
    assertSame("SELECT a.id, b.id FROM a JOIN b " + form + " WHERE a.id > 4", false);
  }

  @Test
  void whatSparkRefusesStaysRefused() {
    String sql = "SELECT * FROM a JOIN b EXACT NEAREST %d BY " + L2 + "(a.v, %s)";
    Dataset<Row> ragged = query(sql.formatted(1, "slice(b.v, 1, 2)"), true);
    assertThatThrownBy(ragged::collectAsList).hasMessageContaining("of length 2");
    assertThatThrownBy(() -> query(sql.formatted(100_001, "b.v"), true))
        .hasMessageContaining("NUM_RESULTS_OUT_OF_RANGE");
    spark.conf().set("spark.sql.crossJoin.enabled", false);
    try {
      assertThatThrownBy(() -> query(sql.formatted(1, "b.v"), true))
          .hasMessageContaining("CROSS_JOIN_NOT_ENABLED");
    } finally {
      spark.conf().unset("spark.sql.crossJoin.enabled");
    }
  }
}
