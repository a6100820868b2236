package io.sparkcollectives.benchmarks;

import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.rows.VectorColumn;
import java.io.Serializable;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.StructType;

/** Random rows and weights, as DataFrames that are made where they are read. */
record Tables(SparkSession spark, ElementType type, int groups, int width) {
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

  /** (id, group, x) */
  Dataset<Row> rows(int count, int partitions) {
    int length = width;
    int modulus = groups;
    return table(
        "id int, group int, x",
        count,
        partitions,
        i -> new Object[] {i, i % modulus, vector(i, length)});
  }

  Dataset<Row> weights(int partitions) {
    int length = width;
    return table(
        "group int, row int, values",
        groups * width,
        partitions,
        i -> new Object[] {i / length, i % length, weightRow(i / length, i % length, length)});
  }

  private interface Fields extends Serializable {
    Object[] of(int index);
  }

  private Dataset<Row> table(String columns, int count, int partitions, Fields fields) {
    StructType parsed = StructType.fromDDL(columns.replace("values", "`values`") + " int");
    StructType schema =
        new StructType(Arrays.copyOf(parsed.fields(), 2))
            .add(parsed.fields()[2].name(), VectorColumn.sqlType(type), false);
    ElementType elements = type;
    Function<Integer, InternalRow> row =
        (Function<Integer, InternalRow> & Serializable)
            index -> {
              Object[] values = fields.of(index);
              values[2] = VectorColumn.write(Span.of(Tensor.of((float[]) values[2]).to(elements)));
              return new GenericInternalRow(values);
            };
    JavaRDD<byte[]> chunks =
        Clusters.ranks(spark, partitions)
            .flatMap(
                part ->
                    RowChunks.pack(
                        transform(
                            IntStream.range(
                                    part * count / partitions, (part + 1) * count / partitions)
                                .iterator(),
                            row::apply),
                        schema));
    return Frames.write(spark, chunks, schema);
  }

  /** The sum of the last column of all products, computed from the definition. */
  double expectedSum(int count) {
    double[][] columns = new double[groups][];
    Arrays.setAll(
        columns,
        group ->
            IntStream.range(0, width)
                .mapToDouble(row -> weightRow(group, row, width)[width - 1])
                .toArray());
    double sum = 0;
    for (int id = 0; id < count; id++) {
      float[] x = vector(id, width);
      for (int i = 0; i < width; i++) {
        sum += x[i] * columns[id % groups][i];
      }
    }
    return sum;
  }

  static double sumOfLastColumn(Dataset<?> products) {
    return products.selectExpr("sum(element_at(y, -1))").first().getDouble(0);
  }

  /** Times a job that gives such a sum, and checks it. */
  static Timing.Contender checked(double expected, Callable<Double> job) {
    return () ->
        Timing.seconds(() -> Timing.check(Math.abs(job.call() - expected) < 0.05, "A matmul"));
  }
}
