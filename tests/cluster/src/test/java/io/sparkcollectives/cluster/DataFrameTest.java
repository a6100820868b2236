package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.mllib.util.MLUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

class DataFrameTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = Sparks.start("local[4]");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  /** Ten rows, with id from 0 to 9. */
  private static Dataset<Row> rows(int partitions, String... columns) {
    return spark.range(0, 10, 1, partitions).selectExpr(columns);
  }

  private static List<String> printed(Dataset<Row> result) {
    return result.toJSON().collectAsList().stream().map(row -> row.replace("\"", "")).toList();
  }

  @ParameterizedTest
  @CsvSource({
    "tinyint,INT64",
    "smallint,INT64",
    "int,INT64",
    "bigint,INT64",
    "float,FLOAT32",
    "double,FLOAT64",
    "'decimal(9,2)',FLOAT64"
  })
  void everyNumericType(String element, ElementType type) {
    Tensor total =
        Collectives.on(rows(3, "cast(array(id, 100, -id) AS array<" + element + ">) AS v"))
            .reduce("v", ReduceOp.SUM);
    assertThat(total).isEqualTo(Tensor.of(new long[] {45, 1000, -45}).to(type));
  }

  @ParameterizedTest
  @CsvSource({"1,4", "4,4", "13,3"})
  void everyReducer(int partitions, int ranks) {
    var gang = Collectives.on(rows(partitions, "array(id + 1, 7 - id) AS v")).ranks(ranks);
    assertThat(gang.reduce("v", ReduceOp.PROD).toLongArray()).containsExactly(3628800, 0);
    assertThat(gang.reduce("v", ReduceOp.MIN).toLongArray()).containsExactly(1, -2);
    assertThat(gang.reduce("v", ReduceOp.MAX).toLongArray()).containsExactly(10, 7);
    assertThat(gang.reduce("v", ReduceOp.AVG).toDoubleArray()).containsExactly(5.5, 2.5);
    assertThat(gang.reduce("v", ReduceOp.BAND).toLongArray()).containsExactly(0, 0);
    assertThat(gang.reduce("v", ReduceOp.BOR).toLongArray()).containsExactly(15, -1);
    assertThat(gang.reduce("v", ReduceOp.BXOR).toLongArray()).containsExactly(11, 1);
    ReduceOp last =
        ReduceOp.of("last", false, (left, right) -> left.asLongBuffer().put(right.asLongBuffer()));
    assertThat(gang.reduce("v", last).toLongArray()).containsExactly(10, -2);
  }

  @Test
  void integersStayExactAndFloatsDoNotWearDown() {
    assertThat(
            Collectives.on(rows(2, "array(shiftleft(1L, 58) + id) AS v"))
                .reduce("v", ReduceOp.SUM)
                .toLongArray())
        .containsExactly((10L << 58) + 45);
    assertThat(
            Collectives.on(rows(1, "array(float(if(id = 0, 16777216, 1))) AS v").limit(9))
                .reduce("v", ReduceOp.SUM)
                .toFloatArray())
        .containsExactly(16777224f);
  }

  @Test
  void allReduceReduceScatterAndAllGather() {
    var gang = Collectives.on(rows(5, "array(id, 1, 2, 3) AS v")).ranks(3);
    assertThat(printed(gang.allReduce("v", ReduceOp.SUM)))
        .containsExactly(
            "{rank:0,value:[45,10,20,30]}",
            "{rank:1,value:[45,10,20,30]}",
            "{rank:2,value:[45,10,20,30]}");
    Dataset<Row> slices = gang.reduceScatter("v", ReduceOp.SUM);
    assertThat(slices.schema().catalogString())
        .isEqualTo("struct<rank:int,offset:int,value:array<bigint>>");
    assertThat(printed(slices))
        .containsExactly(
            "{rank:0,offset:0,value:[45,10]}",
            "{rank:1,offset:2,value:[20]}",
            "{rank:2,offset:3,value:[30]}");
    assertThat(printed(Collectives.on(slices).ranks(2).allGather("value")))
        .containsExactly("{rank:0,value:[45,10,20,30]}", "{rank:1,value:[45,10,20,30]}");
  }

  @Test
  void resultsAreOrdinaryDataFrames(@TempDir Path folder) {
    Dataset<Row> result =
        Collectives.on(rows(2, "array(double(id)) AS v")).allReduce("v", ReduceOp.SUM);
    Class<?>[] rowsWidthVertical = {int.class, int.class, boolean.class};
    assertThat(Scala.call(result, "showString", rowsWidthVertical, 5, 20, false))
        .asString()
        .contains("[45.0]");
    assertThat(result.takeAsList(1)).hasSize(1);
    assertThat(result.union(result).coalesce(1).count()).isEqualTo(4);
    assertThat(result.join(result, "rank").count()).isEqualTo(2);
    result.cache().write().parquet(folder.resolve("out").toString());
    assertThat(printed(spark.read().parquet(folder.resolve("out").toString()).orderBy("rank")))
        .containsExactly("{rank:0,value:[45.0]}", "{rank:1,value:[45.0]}");
  }

  @Test
  void noRowsGiveNoRows() {
    for (Dataset<Row> none :
        List.of(
            rows(3, "id", "array(id) AS v").where("id < 0").repartition(functions.col("id")),
            rows(3, "array(id) AS v").limit(0))) {
      assertThat(Collectives.on(none).reduce("v", ReduceOp.AVG).size()).isZero();
      assertThat(Collectives.on(none).ranks(2).allReduce("v", ReduceOp.SUM).count()).isZero();
      assertThat(Collectives.on(none).allGather("v").count()).isZero();
    }
  }

  @Test
  void denseAndSparseVectorsOfBothLibraries() {
    Dataset<Row> ml =
        spark.createDataFrame(
            List.of(
                RowFactory.create(Vectors.sparse(3, new int[] {0, 1}, new double[] {2, -1})),
                RowFactory.create(Vectors.dense(3, -2, 4)),
                RowFactory.create(Vectors.sparse(3, new int[] {0}, new double[] {5}))),
            new StructType().add("v", SQLDataTypes.VectorType()));
    for (Dataset<Row> vectors :
        List.of(ml, MLUtils.convertVectorColumnsFromML(ml, "v").coalesce(1))) {
      assertThat(Collectives.on(vectors).reduce("v", ReduceOp.SUM).toDoubleArray())
          .containsExactly(10, -3, 4);
      assertThat(Collectives.on(vectors).reduce("v", ReduceOp.MIN).toDoubleArray())
          .containsExactly(2, -2, 0);
      assertThat(Collectives.on(vectors).reduce("v", ReduceOp.MAX).toDoubleArray())
          .containsExactly(5, 0, 4);
      assertThat(Collectives.on(vectors).reduce("v", ReduceOp.PROD).toDoubleArray())
          .containsExactly(30, 0, 0);
    }
  }

  /** Made dense, these rows would be 6 TB, and the test would time out. */
  @Test
  void sparseRowsAreNotMadeDense() {
    int length = 4_000_000;
    JavaRDD<Row> rows =
        Sparks.numbers(spark, 200_000, 2)
            .map(
                i ->
                    RowFactory.create(
                        Vectors.sparse(length, new int[] {i % 7 * 1000}, new double[] {1})));
    double[] total =
        Collectives.on(
                spark.createDataFrame(rows, new StructType().add("v", SQLDataTypes.VectorType())))
            .reduce("v", ReduceOp.SUM)
            .toDoubleArray();
    assertThat(total).hasSize(length);
    assertThat(total[6000]).isEqualTo(28571);
  }

  @Test
  void namesResolveAsInSpark() {
    Dataset<Row> data =
        rows(2, "array(id) AS Features", "array(1) AS `a.b`", "struct(array(2) AS b) AS a");
    assertThat(Collectives.on(data).reduce("FEATURES", ReduceOp.SUM).toLongArray())
        .containsExactly(45);
    assertThat(Collectives.on(data).reduce("`a.b`", ReduceOp.SUM).toLongArray())
        .containsExactly(10);
    assertThat(Collectives.on(data).reduce("a.b", ReduceOp.SUM).toLongArray()).containsExactly(20);
  }

  @Test
  void badColumnsAreRefusedAtOnce() {
    var gang = Collectives.on(rows(2, "id", "array('a') AS words", "array(1f) AS v"));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> gang.allReduce("w", ReduceOp.SUM))
        .withMessageContainingAll("'w'", "[id, words, v]");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> gang.allReduce("words", ReduceOp.SUM))
        .withMessageContaining("'words' is array<string>; expected an array of numbers");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> gang.allGather("id"))
        .withMessageContaining("'id' is bigint");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> gang.allReduce("v", ReduceOp.BOR))
        .withMessageContaining("'v' holds FLOAT32 values; BOR expects integers");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "if(id = 7, null, array(id))           | Column 'v' holds null; expected a vector",
        "array(id, if(id = 7, null, id))       | Column 'v' holds a vector with null at index 1",
        "if(id = 7, array(1, 2), array(1))     | Column 'v' holds a vector of length 2; expected 1",
        "if(id >= 5, array(1, 2), array(1))    | Column 'v' holds a vector of length 2; expected 1"
      })
  void badRowsAreNamed(String expression, String message) {
    for (int partitions : new int[] {2, 10}) {
      var gang = Collectives.on(rows(partitions, expression + " AS v")).ranks(2);
      assertThatThrownBy(() -> gang.reduce("v", ReduceOp.SUM))
          .isInstanceOf(CollectiveException.class)
          .hasMessageContaining(message);
      assertThatThrownBy(() -> gang.allReduce("v", ReduceOp.SUM).count())
          .isInstanceOf(SparkException.class)
          .hasMessageContaining(message);
    }
  }

  @Test
  void typedDatasetsAndEncoders() {
    Dataset<Tuple2<String, Long>> counted =
        Collectives.on(rows(1, "concat('w', id)").as(Encoders.STRING()))
            .ranks(2)
            .mapPartitions(
                (comm, words) -> List.of(new Tuple2<>(words.next(), comm.sum(1L))).iterator(),
                Encoders.tuple(Encoders.STRING(), Encoders.LONG()));
    assertThat(counted.collectAsList())
        .containsExactly(new Tuple2<>("w0", 2L), new Tuple2<>("w1", 2L));
    Dataset<Row> data = rows(3, "id", "array(id) AS v");
    assertThat(
            Collectives.on(data)
                .ranks(1)
                .mapPartitions((comm, items) -> items, data.encoder())
                .collectAsList())
        .isEqualTo(data.collectAsList());
    assertThat(
            Collectives.on(data).aggregate(1, (acc, row) -> acc[0] += row.getLong(0), ReduceOp.SUM))
        .containsExactly(45);
  }

  /**
   * With one partition the rows overflow as they are folded, and with three as the ranks are
   * summed.
   */
  @ParameterizedTest
  @CsvSource({"SUM, 1", "SUM, 3", "SUM, 7", "PROD, 3"})
  void integersAreExactOrFail(String name, int partitions) {
    ReduceOp op = name.equals("SUM") ? ReduceOp.SUM : ReduceOp.PROD;
    Dataset<Row> large =
        spark.range(0, 3, 1, partitions).selectExpr("array(1L, 4000000000000000001L) AS v");
    assertThatThrownBy(() -> Collectives.on(large).reduce("v", op))
        .hasMessageContainingAll("Column 'v'", "overflows 64 bits");
    assertThatThrownBy(() -> Collectives.on(large).allReduce("v", op).collect())
        .hasMessageContaining("overflows 64 bits");
    assertThat(Collectives.on(large.limit(2)).reduce("v", ReduceOp.SUM).toLongArray())
        .containsExactly(2, 8000000000000000002L);
    assertThat(Collectives.on(large).reduce("v", ReduceOp.AVG).toDoubleArray())
        .containsExactly(1, 4e18);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3, 7})
  void aMeanOfDoublesIsRightWhereTheirSumOverflows(int partitions) {
    JavaRDD<Row> rows =
        Sparks.numbers(spark, 8, partitions)
            .map(i -> Vectors.dense(0x1p1023, i, 0))
            .map(dense -> RowFactory.create(dense.apply(1) < 4 ? dense.toSparse() : dense));
    Dataset<Row> large =
        spark.createDataFrame(rows, new StructType().add("v", SQLDataTypes.VectorType()));
    assertThat(Collectives.on(large).reduce("v", ReduceOp.AVG).toDoubleArray())
        .containsExactly(0x1p1023, 3.5, 0);
  }
}
