package io.sparkcollectives.cluster;

import java.io.IOException;
import java.nio.file.Path;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;

/**
 * The rows (id, group, x, hot) in the forms in which users have them. {@code hot} is 1 at the id.
 */
enum ChaosInput {
  IN_ORDER,
  SHUFFLED,
  CACHED,
  FROM_FILES,
  SKEWED,
  /** An input whose order Spark takes for fixed, but which every computation shuffles. */
  FALSE_ORDER;

  static final int ROWS = 400;

  static double[] x(long id) {
    return new double[] {id % 16 / 16.0, (id >> 4) / 16.0, 1};
  }

  /** Reading takes a while, so that faults land in every stage. One row fails once, if asked. */
  Dataset<Row> rows(SparkSession spark, int partitions, Path folder, Disturbances.Once failure) {
    Dataset<Row> ids =
        spark.range(0, ROWS, 1, this == IN_ORDER || this == FALSE_ORDER ? partitions : 3).toDF();
    Dataset<Row> arranged =
        switch (this) {
          case IN_ORDER -> ids;
          case FALSE_ORDER -> Disturbances.reordered(ids);
          case SHUFFLED ->
              Disturbances.reordered(
                  partitions % 2 == 0
                      ? ids.repartition(partitions, functions.col("id"))
                      : ids.repartition(partitions));
          case CACHED -> Disturbances.reordered(ids.repartition(partitions)).cache();
          case SKEWED ->
              Disturbances.reordered(
                  ids.repartition(partitions, functions.expr("if(id % 10 = 0, id, 0)")));
          case FROM_FILES ->
              fromFiles(ids.repartition(partitions), folder.resolve("ids-" + partitions));
        };
    return arranged
        .filter(
            (FilterFunction<Row>)
                row -> {
                  Thread.sleep(2);
                  if (failure != null && row.getLong(0) == ROWS / 2 && failure.take()) {
                    throw new IOException("a passing error");
                  }
                  return true;
                })
        .selectExpr(
            "id",
            "id % 3 AS group",
            "array(id % 16 / 16d, (id div 16) / 16d, 1d) AS x",
            "transform(sequence(0, " + (ROWS - 1) + "), i -> if(i = id, 1d, 0d)) AS hot");
  }

  private static Dataset<Row> fromFiles(Dataset<Row> ids, Path folder) {
    ids.write().mode("ignore").parquet(folder.toString());
    return ids.sparkSession().read().schema(ids.schema()).parquet(folder.toString());
  }
}
