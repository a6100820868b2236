package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.mc2.distributed.Recommender;
import io.sparkcollectives.ml.ALS;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.recommendation.ALSModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** ALS beside MLlib's, number for number. */
class AlsTest extends OnLocalSpark {
  /**
   * Skewed ratings with negative ids, duplicates, zeros, negatives and an item that everyone has
   * rated.
   */
  static Dataset<Row> ratings(SparkSession session, int count) {
    return session
        .range(0, count, 1, 5)
        .selectExpr(
            "pmod(hash(id), " + count / 25 + ") * 7 - 40 AS user",
            "if(id % 4 = 0, 3d, floor(pow(pmod(hash(id, 1), 1000) / 1000, 2) * 30) - 5) AS item",
            "pmod(hash(id, 2), 7) - 1.5 * pmod(hash(id, 3), 3) AS rating")
        .unionAll(session.sql("SELECT 1000001, 3, -1"));
  }

  static void assertSameFactors(ALSModel ours, ALSModel expected, double tolerance) {
    for (Function<ALSModel, Dataset<Row>> side :
        List.<Function<ALSModel, Dataset<Row>>>of(ALSModel::userFactors, ALSModel::itemFactors)) {
      assertThat(side.apply(ours).schema().catalogString())
          .isEqualTo(side.apply(expected).schema().catalogString());
      Map<Integer, List<Double>> own = factors(side.apply(ours));
      Map<Integer, List<Double>> theirs = factors(side.apply(expected));
      assertThat(own.keySet()).isEqualTo(theirs.keySet());
      theirs.forEach(
          (id, factor) ->
              assertThat(unboxed(own.get(id)))
                  .as("id " + id)
                  .containsExactly(unboxed(factor), within(tolerance)));
    }
  }

  private static Map<Integer, List<Double>> factors(Dataset<Row> side) {
    return side.collectAsList().stream()
        .collect(Collectors.toMap(row -> row.getInt(0), row -> Sparks.values(row, "features")));
  }

  private static double[] unboxed(List<Double> values) {
    return values.stream().mapToDouble(value -> value).toArray();
  }

  @ParameterizedTest
  @CsvSource({
    "false, false, 1, 10, 3, 2, ratingBytes=134217728",
    "false, true, 1, 4, 2, 3, ratingBytes=9000",
    "true, false, 2.5, 26, 2, 3, ratingBytes=20000",
    "true, true, 1, 3, 2, 1, ratingBytes=134217728",
    "true, false, 0, 5, 1, 2, matmul=breeze",
    "false, false, 1, 1, 0, 3, ratingBytes=9000"
  })
  void theFactorsAreMllibs(
      boolean implicit,
      boolean nonnegative,
      double alpha,
      int rank,
      int iterations,
      int ranks,
      String setting) {
    ALS ours =
        new ALS()
            .setImplicitPrefs(implicit)
            .setNonnegative(nonnegative)
            .setAlpha(alpha)
            .setRank(rank)
            .setMaxIter(iterations)
            .setRanks(ranks)
            .setNumUserBlocks(1 + rank % 5)
            .setNumItemBlocks(2)
            .setSeed(-rank)
            .setRatingCol(rank == 3 ? "" : "rating");
    Dataset<Row> data = ratings(spark, 2000);
    String[] parts = ("spark.collectives.internal." + setting).split("=", -1);
    spark.conf().set(parts[0], parts[1]);
    try {
      assertSameFactors(
          ours.fit(data),
          Training.mllib(ours.copy(ParamMap.empty()).setRatingCol("rating"))
              .fit(rank == 3 ? data.withColumn("rating", functions.lit(1)) : data),
          2e-4);
    } finally {
      spark.conf().unset(parts[0]);
    }
  }

  @Test
  void bothSaveAsMllibsAndTheModelPredicts(@TempDir Path folder) throws IOException {
    ALS ours = new ALS().setRank(3).setMaxIter(2).setColdStartStrategy("drop");
    ours.save(folder + "/estimator");
    assertThat(org.apache.spark.ml.recommendation.ALS.load(folder + "/estimator").getRank())
        .isEqualTo(3);
    ALSModel model = ALS.load(folder + "/estimator").fit(ratings(spark, 500));
    model.save(folder + "/model");
    assertSameFactors(ALSModel.load(folder + "/model"), model, 0);
    assertThat(
            model
                .transform(spark.sql("FROM VALUES (-40, 3), (5, 3) AS t(user, item) SELECT *"))
                .count())
        .isOne();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          int(null) AS user, 1 AS item, 1 AS rating   | 'user' holds null
          1 AS user, 1.5 AS item, 1 AS rating         | 'item' holds 1.5
          3000000000 AS user, 1 AS item, 1 AS rating  | 'user' holds 3.0E9
          1 AS user, 1 AS item, int(null) AS rating   | 'rating' holds null
          1 AS user, 1 AS item, 1e39 AS rating        | that a float can hold
          string(1) AS user, 1 AS item, 1 AS rating   | must be of type numeric
          1 AS user, 1 AS item, 1 AS rating LIMIT 0   | has no rows
          1 AS user, 1 AS item, 0 AS rating           | singular
          """,
      quoteCharacter = '"')
  void badDataIsNamed(String row, String message) {
    assertThatThrownBy(() -> new ALS().setRegParam(0).fit(spark.sql("SELECT " + row)))
        .hasMessageContaining(message);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 3})
  void recommendationsAreMllibsLessTheExclusions(int ranks) {
    Dataset<Row> data = ratings(spark, 1000).withColumnRenamed("item", "film id");
    ALSModel model = new ALS().setItemCol("film id").setRank(4).setMaxIter(2).fit(data);
    Recommender best =
        ranks == 0 ? Mc2.recommend(model).k(4) : Mc2.recommend(model).k(4).ranks(ranks);
    Dataset<Row> all = model.recommendForAllUsers(100);
    assertThat(best.run().schema()).isEqualTo(all.schema());
    Map<Integer, List<Row>> ranked = lists(all);
    Set<Row> rated = Set.copyOf(data.selectExpr("int(user)", "int(`film id`)").collectAsList());

    assertRecommends(best.run(), ranked, (user, item) -> true);
    assertRecommends(
        best.exclude(data).run(),
        ranked,
        (user, item) -> !rated.contains(RowFactory.create(user, item)));
    assertRecommends(
        best.exclude(data.limit(0))
            .users(data.where("user < 9"))
            .items(data.where("`film id` > 20"))
            .run(),
        ranked,
        (user, item) -> user < 9 && item > 20);
  }

  private static Map<Integer, List<Row>> lists(Dataset<Row> recommendations) {
    return recommendations.collectAsList().stream()
        .collect(Collectors.toMap(row -> row.getInt(0), row -> row.<Row>getList(1)));
  }

  private static void assertRecommends(
      Dataset<Row> ours, Map<Integer, List<Row>> ranked, BiPredicate<Integer, Integer> allowed) {
    Map<Integer, List<Row>> own = lists(ours);
    assertThat(ranked.keySet()).containsAll(own.keySet());
    assertThat(own).isNotEmpty();
    ranked.forEach(
        (user, all) ->
            assertThat(own.getOrDefault(user, List.of()))
                .zipSatisfy(
                    all.stream()
                        .filter(item -> allowed.test(user, item.getInt(0)))
                        .limit(4)
                        .toList(),
                    (found, expected) -> {
                      assertThat(found.getInt(0)).isEqualTo(expected.getInt(0));
                      assertThat(found.getFloat(1)).isCloseTo(expected.getFloat(1), within(1e-5f));
                    }));
  }
}
