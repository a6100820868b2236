package io.sparkcollectives.benchmarks;

import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.rows.VectorColumn;
import java.io.Serializable;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.StructType;

/** Random rows and weights, as DataFrames that are generated in the tasks that read them. */
record RandomTables(SparkSession spark, ElementType type, int groups, int width) {
  static float[] vector(long seed, int length) {
    SplittableRandom random = new SplittableRandom(seed);
    float[] values = new float[length];
    for (int i = 0; i < length; i++) {
      values[i] = (random.nextInt() >> 8) * 0x1p-23f;
    }
    return values;
  }

  static float[] weightRow(int group, int row, int width) {
    return vector(-1 - ((long) group * width + row), width);
  }

  /** A table (id, group, x) whose rows take the groups in turn. */
  Dataset<Row> rows(int count, int partitions) {
    int length = width;
    int modulus = groups;
    Fields fields = i -> new Object[] {i, i % modulus, vector(i, length)};
    return table("id int, group int", "x", count, partitions, fields);
  }

  /** A table (group, row, values) with a square weight for each group. */
  Dataset<Row> weights(int partitions) {
    int side = width;
    Fields fields = i -> new Object[] {i / side, i % side, weightRow(i / side, i % side, side)};
    return table("group int, row int", "values", groups * width, partitions, fields);
  }

  /** Gives a row's two keys and its float[]. It is sent to the executors. */
  private interface Fields extends Serializable {
    Object[] of(int index);

    default InternalRow row(int index, ElementType type) {
      Object[] values = of(index);
      values[2] = VectorColumn.write(Span.of(Tensor.of((float[]) values[2]).to(type)));
      return new GenericInternalRow(values);
    }
  }

  private Dataset<Row> table(String keys, String vector, int count, int parts, Fields fields) {
    StructType schema = StructType.fromDDL(keys).add(vector, VectorColumn.sqlType(type), false);
    ElementType elements = type;
    FlatMapFunction<Integer, byte[]> generate =
        part -> {
          var ids = IntStream.range(part * count / parts, (part + 1) * count / parts).iterator();
          return RowChunks.pack(transform(ids, id -> fields.row(id, elements)), schema);
        };
    return Frames.write(spark, Clusters.ranks(spark, parts).flatMap(generate), schema);
  }

  /** The sum of the last column of all products, computed from the definition. */
  double expectedSum(int count) {
    double sum = 0;
    for (int group = 0; group < groups; group++) {
      double[] column = new double[width];
      for (int row = 0; row < width; row++) {
        column[row] = weightRow(group, row, width)[width - 1];
      }
      for (int id = group; id < count; id += groups) {
        float[] x = vector(id, width);
        for (int i = 0; i < width; i++) {
          sum += x[i] * column[i];
        }
      }
    }
    return sum;
  }

  /** Times a query, and checks the sum of the last elements of its column y. */
  static Timing.Contender checkedQuery(double expected, Supplier<Dataset<?>> query) {
    return checked(
        expected, () -> query.get().selectExpr("sum(element_at(y, -1))").first().getDouble(0));
  }

  /** Times a job, and checks the sum that it gives. */
  static Timing.Contender checked(double expected, Callable<Double> job) {
    return () ->
        Timing.seconds(() -> Timing.check(Math.abs(job.call() - expected) < 0.05, "A matmul"));
  }
}
