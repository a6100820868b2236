package consumer;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.distributed.Collectives;
import org.apache.spark.sql.SparkSession;

/** Needs only spark-collectives. */
public final class Sum {
  private Sum() {}

  public static void main(String[] args) {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      System.out.println(
          Collectives.on(spark.range(0, 10, 1, 2).selectExpr("array(id) AS x"))
              .reduce("x", ReduceOp.SUM));
    }
  }
}
