package consumer;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.MatMulAllReduce;
import org.apache.spark.sql.SparkSession;

/** Needs spark-mc2, and shows whether its native libraries came along. */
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
      System.out.println(result);
    }
  }
}
