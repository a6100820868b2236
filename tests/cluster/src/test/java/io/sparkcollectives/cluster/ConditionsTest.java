package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.mc2.Metric;
import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.mc2.distributed.Nearest;
import io.sparkcollectives.mc2.distributed.SimilarPairs;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BiPredicate;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Compares searches with conditions with a loop over all pairs. 0 ranks means the replicated
 * layout.
 */
class ConditionsTest extends OnLocalSpark {
  /**
   * Vectors of few distinct values, so that scores are equal and lie on thresholds. Half the rows
   * have one key, a tenth have none, and the others have rare ones.
   */
  private static Dataset<Row> points(int count, int seed) {
    return spark
        .range(0, count, 1, 4)
        .selectExpr(
            "int(id) AS id",
            "transform(sequence(1, 6), i -> float(1 + pmod(hash(id, i, %d), 4))) AS v"
                .formatted(seed),
            "CASE WHEN id % 10 = 3 THEN null WHEN id % 2 = 0 THEN 0 ELSE pmod(hash(id), 50) END AS shop",
            "string(id % 2) AS region",
            "if(id % 7 = 0, null, transform(sequence(0, 300), i -> if(i = 5, null, pmod(hash(id, i), 700)))) AS seen");
  }

  private record Point(int id, double[] vector, Object key, Set<Integer> seen) {
    static List<Point> all(Dataset<Row> points) {
      return points.collectAsList().stream()
          .map(
              row ->
                  new Point(
                      row.getInt(0),
                      Sparks.values(row, "v").stream().mapToDouble(x -> x).toArray(),
                      row.isNullAt(2) ? new Object() : List.of(row.get(2), row.get(3)),
                      new HashSet<>(row.isNullAt(4) ? List.of() : row.<Integer>getList(4))))
          .toList();
    }

    double dot(Point other) {
      double sum = 0;
      for (int i = 0; i < vector.length; i++) {
        sum += vector[i] * other.vector[i];
      }
      return sum;
    }

    double score(Metric metric, Point other) {
      return switch (metric) {
        case DOT -> dot(other);
        case COSINE -> dot(other) / (Math.sqrt(dot(this)) * Math.sqrt(other.dot(other)));
        case L2 -> Math.sqrt(dot(this) + other.dot(other) - 2 * dot(other));
      };
    }
  }

  /** The rows (query, item, score), in the order of the result. */
  private static List<Row> overAllPairs(
      List<Point> queries,
      List<Point> items,
      Metric metric,
      int k,
      Double threshold,
      BiPredicate<Point, Point> allowed) {
    int sign = metric == Metric.L2 ? 1 : -1;
    return queries.stream()
        .flatMap(
            query ->
                items.stream()
                    .filter(
                        item ->
                            allowed.test(query, item)
                                && (threshold == null
                                    || sign * query.score(metric, item) <= sign * threshold))
                    .map(item -> RowFactory.create(query.id, item.id, query.score(metric, item)))
                    .sorted(Comparator.comparingDouble(row -> sign * row.getDouble(2)))
                    .limit(k == 0 ? Long.MAX_VALUE : k))
        .toList();
  }

  /** A k of 0 stands for none. With that, the limit on matches makes batches split. */
  @ParameterizedTest
  @CsvSource({
    "L2, 0, 5, , true, none", "DOT, 3, 5, , true, int", "COSINE, 0, 4, 0.99, false, string",
        "L2, 2, 3, 1, false, double",
    "L2, 0, 0, 2, true, int", "COSINE, 3, 0, 0.98, false, none", "DOT, 2, 0, 60, true, string",
        "DOT, 0, 0, 62, false, none"
  })
  void conditionsCombine(
      Metric metric, int ranks, int k, Double threshold, boolean keyed, String ids) {
    Dataset<Row> queries = points(150, 1);
    Dataset<Row> items = points(5000, 2);
    boolean excludes = !ids.equals("none");
    Nearest search =
        Mc2.nearest(
                items.selectExpr(
                    "id",
                    "v",
                    "bigint(shop) AS shop",
                    "region",
                    (excludes ? ids : "") + "(id) AS code"))
            .queryCol("v")
            .metric(metric)
            .suffixes("_q", "")
            .option("internal.maxMatches", "3000")
            .option("internal.batchElements", "90000");
    search = k == 0 ? search.withoutK() : search.k(k);
    search = ranks == 0 ? search : search.ranks(ranks);
    search = threshold == null ? search : search.threshold(threshold);
    search = keyed ? search.on("shop", "region") : search;
    search = excludes ? search.excludeCol("seen").idCol("code") : search;
    List<Row> expected =
        overAllPairs(
            Point.all(queries),
            Point.all(items),
            metric,
            k,
            threshold,
            (query, item) ->
                (!keyed || query.key.equals(item.key))
                    && !(excludes && query.seen.contains(item.id)));
    assertThat(expected).hasSizeGreaterThan(100);
    assertThat(search.transform(queries).select("id_q", "id", "score").collectAsList())
        .isEqualTo(expected);
  }

  @Test
  void theResultHasAKeyOnceAndCanBeWritten(@TempDir Path folder) {
    Dataset<Row> points = points(40, 1).drop("seen");
    Nearest others = Mc2.nearest(points).queryCol("v").on("shop").excludeCol("id").k(1);
    Dataset<Row> result = others.suffixes("_a", "_b").transform(points);
    assertThat(result.columns())
        .containsExactly("id_a", "v_a", "shop", "region_a", "id_b", "v_b", "region_b", "score");
    result.write().parquet(folder + "/pairs");
    assertThat(spark.read().parquet(folder + "/pairs").where("shop = 0 AND id_a != id_b").count())
        .isEqualTo(points.where("shop = 0").count());
    // The first queries have no match, so the limit must not reach them.
    assertThat(
            others
                .transform(
                    points.coalesce(1).withColumn("shop", functions.expr("if(id < 9, -1, 0)")))
                .limit(3)
                .collectAsList())
        .hasSize(3);
    assertThatThrownBy(
            () -> others.suffixes("", "_b").transform(points.withColumn("id_b", functions.lit(1))))
        .hasMessageContaining("rename 'id' to 'id_b'");
  }

  @ParameterizedTest
  @CsvSource({"L2, 0, 1, false", "COSINE, 3, 0.997, false", "L2, 2, 1.5, true", "DOT, 0, 75, true"})
  void eachSimilarPairComesOnce(Metric metric, int ranks, double threshold, boolean keyed) {
    Dataset<Row> points = points(5000, 3);
    SimilarPairs search =
        Mc2.similarPairs("v")
            .metric(metric)
            .threshold(threshold)
            .option("internal.maxMatches", "9000");
    search = ranks == 0 ? search : search.ranks(ranks);
    search = keyed ? search.on("shop", "region") : search;
    List<Point> all = Point.all(points);
    List<Row> expected =
        overAllPairs(
            all,
            all,
            metric,
            0,
            threshold,
            (a, b) -> a.id < b.id && (!keyed || a.key.equals(b.key)));
    List<Row> found = search.transform(points.repartition(ranks + 1)).collectAsList();
    assertThat(found.size()).isEqualTo(expected.size()).isGreaterThan(500);
    assertThat(Set.copyOf(found).equals(Set.copyOf(expected))).isTrue();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 2})
  void aMillionMatchesAndExclusionsAreServedAndFarMoreMatchesRefused(int ranks) {
    Dataset<Row> items = spark.range(0, 1_000_010, 1, 2).selectExpr("id", "array(float(id)) AS v");
    Dataset<Row> query =
        spark.range(1).selectExpr("array(0f) AS q", "sequence(id, 999999) AS seen");
    Nearest search = ranks == 0 ? Mc2.nearest(items) : Mc2.nearest(items).ranks(ranks);
    assertThat(search.excludeCol("seen").k(1).transform(query).select("id").first().getLong(0))
        .isEqualTo(1_000_000);
    Nearest all = search.withoutK().threshold(999_999);
    assertThat(all.transform(query).count()).isEqualTo(1_000_000);
    assertThatThrownBy(all.option("internal.maxMatches", "1000").transform(query)::count)
        .hasMessageContaining("more than 1,000 matches");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {"1 | %s", "3 | string(%s)", "2 | struct(%s %% 5 AS a, array(-%<s) AS b)"})
  void componentsHaveTheirLowestId(int ranks, String form) {
    // Chains of 100 ids, whose links come in any order, twice, and from both ends.
    Dataset<Row> links =
        spark
            .range(0, 3000, 1, 5)
            .where("id % 100 > 0")
            .selectExpr("id", "explode(array(0, 1)) AS flip")
            .orderBy(functions.rand(1))
            .selectExpr(
                form.formatted("(id - flip)") + " AS id_a",
                form.formatted("(id - 1 + flip)") + " AS id_b");
    Dataset<Row> expected =
        spark
            .range(3000)
            .selectExpr(form.formatted("id") + " AS x", "id DIV 100 AS chain")
            .selectExpr("x", "min(x) OVER (PARTITION BY chain)");
    List<Row> found = Mc2.connectedComponents().ranks(ranks).transform(links).collectAsList();
    assertThat(found).hasSize(3000);
    assertThat(Set.copyOf(found)).isEqualTo(Set.copyOf(expected.collectAsList()));
  }

  @Test
  void sqlHasThemAll() {
    points(60, 1).createOrReplaceTempView("points");
    var unused =
        Mc2.connectedComponents()
            .transform(spark.sql("SELECT 1 AS id_a, 1 AS id_b")); // Registers the functions.
    assertThat(
            spark
                .sql(
                    "SELECT * FROM nearest(TABLE(points), TABLE(points), k => NULL, threshold => 99.5, query_col => 'v', `on` => 'region', exclude_col => 'id')")
                .count())
        .isEqualTo(60 * 29);
    assertThat(
            spark
                .sql(
                    """
            SELECT component, count(id) FROM connected_components(TABLE(
              SELECT * FROM similar_pairs(TABLE(points), 'v', threshold => 99, `on` => array('region'))))
            GROUP BY 1""")
                .collectAsList())
        .containsExactlyInAnyOrder(RowFactory.create(0, 30L), RowFactory.create(1, 30L));
  }

  @Test
  void badArgumentsAndIdsAreNamed() {
    Dataset<Row> points = points(9, 1).withColumn("tags", functions.expr("map(1, 2)"));
    Nearest search = Mc2.nearest(points).queryCol("v");
    assertThatThrownBy(() -> search.withoutK().transform(points))
        .hasMessageContaining("neither a k nor a threshold");
    assertThatThrownBy(() -> search.threshold(Double.NaN)).hasMessageContaining("threshold is NaN");
    assertThatThrownBy(() -> search.threshold(-1).transform(points))
        .hasMessageContaining("a distance of 0 or more");
    assertThatThrownBy(() -> search.on("town").transform(points))
        .hasMessageContaining("on is 'town'");
    assertThatThrownBy(() -> search.on("tags").transform(points))
        .hasMessageContaining("The key 'tags' is map");
    assertThatThrownBy(() -> search.excludeCol("tags").transform(points))
        .hasMessageContaining("types that can be compared");
    assertThatThrownBy(() -> Mc2.similarPairs("v").transform(points))
        .hasMessageContaining("no threshold");
    assertThatThrownBy(
            Mc2.connectedComponents().columns("id", "shop").transform(points)::collectAsList)
        .hasMessageContaining("'shop' holds null");
    assertThat(Mc2.connectedComponents().columns("id", "shop").transform(points.limit(0)).count())
        .isZero();
  }
}
