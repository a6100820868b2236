package consumer;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.MatMulAllReduce;
import io.sparkcollectives.ml.KMeans;
import org.apache.spark.sql.SparkSession;

/** Runs an operator and an estimator of spark-mc2, and shows that native libraries came along. */
public final class Product {
  private Product() {}

  public static void main(String[] args) {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      String result =
          Collectives.on(spark.range(2))
              .ranks(2)
              .run(
                  (comm, unused) -> {
                    Tensor three = Tensor.of(new float[] {3}, 1, 1);
                    try (var op = MatMulAllReduce.on(comm).weight(three).prepare()) {
                      return op.engine() + " " + op.run(three).toIntArray()[0];
                    }
                  });
      var pairs = spark.range(4).selectExpr("array(double(id * 10 - (id & 1) * 9)) AS features");
      double cost = new KMeans().setK(2).fit(pairs).summary().trainingCost();
      System.out.printf("%s, cost %.1f%n", result, cost);
    }
  }
}
