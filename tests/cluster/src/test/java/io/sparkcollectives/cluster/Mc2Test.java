package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.distributed.GroupedShards;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.MetadataBuilder;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class Mc2Test {
  private static final int ROWS = 60;
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = Sparks.start("local[6]");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  /** Three groups; k and n are expressions of g. */
  static Dataset<Row> weights(SparkSession session, String k, String n) {
    return session
        .range(0, 3, 1, 2)
        .selectExpr("id AS g")
        .selectExpr("g", "explode(sequence(0, " + k + " - 1)) AS row")
        .selectExpr(
            "g AS group",
            "row",
            "transform(sequence(0, "
                + n
                + " - 1), j -> double((g * 7 + row * 3 + j * 5) % 11 - 5)) AS values");
  }

  static Dataset<Row> biases(SparkSession session, String n) {
    return session
        .range(3)
        .selectExpr("id AS g")
        .selectExpr(
            "g AS group", "transform(sequence(0, " + n + " - 1), j -> double(g - j)) AS values");
  }

  static Dataset<Row> rows(SparkSession session, int partitions, String group, String k) {
    return session
        .range(0, ROWS, 1, partitions)
        .selectExpr("id", group + " AS g")
        .selectExpr(
            "id",
            "g AS group",
            "transform(sequence(0, " + k + " - 1), i -> double((id + 2 * i) % 5 - 2)) AS x");
  }

  static void assertProducts(Dataset<Row> result, boolean biased, IntUnaryOperator n) {
    List<Row> rows = result.collectAsList();
    assertThat(rows)
        .map(row -> row.getLong(0))
        .containsExactlyElementsOf(LongStream.range(0, ROWS).boxed().toList());
    for (Row row : rows) {
      int g = Integer.parseInt(row.get(1).toString().replace("e", ""));
      List<Double> x = Sparks.values(row, "x");
      IntToDoubleFunction y =
          j ->
              (biased ? g - j : 0)
                  + IntStream.range(0, x.size())
                      .mapToDouble(i -> x.get(i) * ((g * 7 + i * 3 + j * 5) % 11 - 5))
                      .sum();
      assertThat(Sparks.values(row, "y"))
          .isEqualTo(IntStream.range(0, n.applyAsInt(g)).mapToDouble(y).boxed().toList());
    }
  }

  @ParameterizedTest
  @CsvSource({"1,3,FLOAT64", "4,4,FLOAT32", "3,1,FLOAT16", "5,7,BFLOAT16"})
  void groupsOfDifferentSizes(int ranks, int partitions, ElementType type) {
    Dataset<Row> result =
        Mc2.groupedMatMul(weights(spark, "2 + 3 * g", "5 - g"))
            .bias(biases(spark, "5 - g"))
            .ranks(ranks)
            .elementType(type)
            .option("internal.batchElements", "1500")
            .transform(rows(spark, partitions, "id * id % 7 % 3", "2 + 3 * g"));
    assertProducts(result, true, g -> 5 - g);
  }

  @ParameterizedTest
  @CsvSource({
    "1,1,0,id % 3",
    "2,2,0,id % 3",
    "2,2,1,id * id % 3",
    "2,3,0,2",
    "2,3,1,id % 3",
    "4,1,0,id % 3",
    "1,6,0,id % 3"
  })
  void meshesThatDivideNothing(int ep, int tp, int shardType, String group) {
    Dataset<Row> result =
        Mc2.batchMatMulReduceScatterAllToAll(weights(spark, "5", "7"))
            .bias(biases(spark, "7"))
            .mesh(ep, tp)
            .shardType(shardType)
            .option("internal.batchElements", "3000")
            .option("internal.tileRows", "8")
            .transform(rows(spark, shardType == 0 ? 1 : 5, group, "5"));
    assertProducts(result, true, g -> 7);
  }

  @Test
  void stringKeysNestedColumnsAndPrecision() {
    Dataset<Row> named =
        weights(spark, "3", "2").withColumn("group", functions.expr("concat('e', group)"));
    Dataset<Row> input =
        rows(spark, 2, "id % 3", "3")
            .selectExpr(
                "id",
                "concat('e', group) AS `the.key`",
                "x",
                "struct(cast(x AS array<float>) AS f) AS s");
    Dataset<Row> doubles =
        Mc2.groupedMatMul(named).groupCol("`THE.key`").inputCol("X").transform(input);
    Dataset<Row> floats =
        Mc2.batchMatMulReduceScatterAllToAll(named)
            .groupCol("`the.key`")
            .inputCol("s.f")
            .transform(input);
    assertProducts(doubles, false, g -> 2);
    assertProducts(floats, false, g -> 2);
    assertThat(doubles.schema().apply("y").dataType().catalogString()).isEqualTo("array<double>");
    assertThat(floats.schema().apply("y").dataType().catalogString()).isEqualTo("array<float>");
    assertThat(floats.columns()).containsExactly("id", "the.key", "x", "s", "y");
  }

  @Test
  void anyColumnsOfAResultCanBeRead() {
    Metadata note = new MetadataBuilder().putString("unit", "m").build();
    Dataset<Row> input =
        rows(spark, 2, "id % 3", "3")
            .select(
                functions.col("*"),
                functions.expr("if(id = 1, null, 'a')").as("twice", note),
                functions.expr("map(id, struct(id / 2, 1.5BD))").as("twice"),
                org.apache.spark.ml.functions.array_to_vector(functions.col("x")).as("v"));
    Dataset<Row> result = Mc2.groupedMatMul(weights(spark, "3", "2")).transform(input);
    assertThat(result.drop("y").schema()).isEqualTo(input.schema());
    assertThat(result.drop("y").collectAsList()).isEqualTo(input.collectAsList());
    assertProducts(result, false, g -> 2);
    assertThat(result.count()).isEqualTo(ROWS);
    assertThat(result.where("id = 4").select("y", "id").first())
        .isEqualTo(RowFactory.create(result.collectAsList().get(4).get(6), 4L));
    assertThat(result.select("id", "y").join(result.selectExpr("id", "x"), "id").count())
        .isEqualTo(ROWS);
  }

  @Test
  void aSecondActionOnTheSameDatasetDoesNotRunTheGangAgain() {
    var read = spark.sparkContext().longAccumulator();
    Dataset<Row> input =
        rows(spark, 2, "0", "3")
            .filter(
                (org.apache.spark.api.java.function.FilterFunction<Row>)
                    row -> {
                      read.add(1);
                      return true;
                    });
    Dataset<Row> result = Mc2.groupedMatMul(weights(spark, "3", "2")).ranks(2).transform(input);
    assertThat(result.collectAsList()).hasSize(ROWS).isEqualTo(result.collectAsList());
    assertThat(read.value()).isEqualTo(ROWS);
  }

  @Test
  void noRowsGiveNoRows() {
    assertThat(
            Mc2.batchMatMulReduceScatterAllToAll(weights(spark, "3", "2"))
                .mesh(2, 1)
                .transform(rows(spark, 2, "0", "3").limit(0))
                .collectAsList())
        .isEmpty();
  }

  @Test
  void badWeightsAndArgumentsAreRefusedAtOnce() {
    Dataset<Row> w = weights(spark, "3", "2");
    Dataset<Row> b = biases(spark, "2");
    Map<String, Mc2.OnRows<?>> bad = new LinkedHashMap<>();
    bad.put(
        "weights lacks row 1 of group 2; expected every row from 0 to 2",
        Mc2.groupedMatMul(w.where("row != 1 OR group != 2")));
    bad.put(
        "weights has row 2 of group 0 twice",
        Mc2.groupedMatMul(w.union(w.where("row = 2 AND group = 0"))));
    bad.put(
        "holds 3 values in row 1 of group 0; expected 2",
        Mc2.groupedMatMul(weights(spark, "3", "2 + row")));
    bad.put(
        "'weights.values' holds null",
        Mc2.groupedMatMul(w.withColumn("values", functions.expr("if(row = 1, null, `values`)"))));
    bad.put(
        "'weights.row' holds -1",
        Mc2.groupedMatMul(w.withColumn("row", functions.expr("row - 1"))));
    bad.put("A column of weights is 'row'", Mc2.groupedMatMul(w.drop("row")));
    bad.put("weights has 0 rows", Mc2.groupedMatMul(w.limit(0)));
    bad.put("biases lacks group 1", Mc2.groupedMatMul(w).bias(b.where("group != 1")));
    bad.put("biases has group 0 twice", Mc2.groupedMatMul(w).bias(b.union(b.where("group = 0"))));
    bad.put(
        "holds 4 values for group 0; expected 2", Mc2.groupedMatMul(w).bias(biases(spark, "4")));
    bad.put(
        "group 1 are 3 x 3; expected 3 x 2",
        Mc2.batchMatMulReduceScatterAllToAll(weights(spark, "3", "2 + g")));
    bad.put("already has a column 'id'", Mc2.groupedMatMul(w).outputCol("ID"));
    bad.put(
        "inputCol is 'z'; expected exactly one of the columns [id, group, x]",
        Mc2.groupedMatMul(w).inputCol("z"));
    bad.put(
        "'x' is array<double>; expected integers or strings", Mc2.groupedMatMul(w).groupCol("x"));
    bad.forEach(
        (message, operator) ->
            assertThatIllegalArgumentException()
                .isThrownBy(() -> operator.transform(rows(spark, 2, "0", "3")))
                .withMessageContaining(message));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "if(id = 9, 5, 0)    | 3                | Column 'group' holds 5, a group with no weights; expected one of [0, 1, 2]",
        "if(id = 9, null, 0) | 3                | Column 'group' holds null",
        "1                   | if(id = 9, 4, 3) | Column 'x' holds a vector of length 4; expected 3",
        "1                   | nullif(3, id)    | Column 'x' holds null"
      })
  void noBadRowIsDropped(String group, String k, String message) {
    Dataset<Row> result =
        Mc2.groupedMatMul(weights(spark, "3", "2")).transform(rows(spark, 2, group, k));
    assertThatThrownBy(result::collectAsList)
        .isInstanceOf(SparkException.class)
        .hasMessageContaining(message);
  }

  private static <T> JavaRDD<T> shards(List<T> shards) {
    return new JavaSparkContext(spark.sparkContext()).parallelize(shards, shards.size());
  }

  private static Tensor floats(int[] shape, float... values) {
    return Tensor.of(values, shape);
  }

  @Test
  void groupedShards() {
    int[] one = {1, 1};
    JavaRDD<List<Tensor>> weights =
        shards(List.of(List.of(floats(one, 2), floats(one, 3))))
            .union(shards(List.of(List.of(floats(one, 5), floats(one, 7)))));
    JavaRDD<List<Tensor>> x =
        shards(
            List.of(
                List.of(floats(new int[] {3, 1}, 1, 2, 3)),
                List.of(floats(new int[] {3, 1}, 10, 20, 30))));
    List<Tensor> bias = List.of(Tensor.of(new float[] {0.5f}), Tensor.of(new float[] {0}));
    GroupedShards operator = Mc2.groupedMatMul(weights).splitItem(3).groupList(new long[] {1, 3});
    assertThat(operator.bias(shards(List.of(bias, bias))).transform(x).collect())
        .hasSize(2)
        .containsOnly(List.of(floats(new int[] {3, 1}, 53, 146, 219)));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> operator.transform(x.coalesce(1)))
        .withMessageContaining("x has 1 partitions; expected 2");
    assertThatThrownBy(() -> operator.transform(x.filter(List::isEmpty)).count())
        .hasMessageContaining("partition of x has 0 shards");
  }

  @Test
  void batchedShards() throws IOException {
    JsonNode ranks =
        new ObjectMapper()
            .readTree(
                Sparks.ROOT
                    .resolve(
                        "spark-mc2/src/test/resources/golden/bmm-reduce-scatter-all-to-all-ep2-tp3-shard1.json")
                    .toFile());
    ObjectMapper json = new ObjectMapper();
    Function<String, List<Tensor>> field =
        name ->
            ranks.findValues(name).stream()
                .map(
                    node ->
                        Tensor.of(
                            json.convertValue(node.get("values"), float[].class),
                            json.convertValue(node.get("shape"), int[].class)))
                .toList();
    JavaRDD<Tensor> y =
        Mc2.batchMatMulReduceScatterAllToAll(shards(field.apply("weight")))
            .bias(shards(field.apply("bias")))
            .mesh(2, 3)
            .shardType(1)
            .transform(shards(field.apply("x")));
    assertThat(y.collect()).hasSize(6).isEqualTo(field.apply("y"));
  }

  private static void writeSafetensors(Path file, String header, short... values)
      throws IOException {
    ByteBuffer bytes =
        ByteBuffer.allocate(8 + header.length() + 2 * values.length).order(ByteOrder.LITTLE_ENDIAN);
    bytes
        .putLong(header.length())
        .put(header.replace('\'', '"').getBytes(StandardCharsets.UTF_8))
        .asShortBuffer()
        .put(values);
    Files.write(file, bytes.array());
  }

  @Test
  void readsShardedCheckpoints(@TempDir Path temporary) throws IOException {
    Path folder = Files.createDirectory(temporary.resolve("my model"));
    short[] oneToFour = {0x3F80, 0x4000, 0x4040, 0x4080};
    writeSafetensors(
        folder.resolve("a.safetensors"),
        "{'e.up.w':{'dtype':'BF16','shape':[2,2],'data_offsets':[0,8]}}",
        oneToFour);
    writeSafetensors(
        folder.resolve("b.safetensors"),
        "{'e.down.w':{'dtype':'F16','shape':[1,1],'data_offsets':[0,2]},'b':{'dtype':'F16','shape':[1],'data_offsets':[2,4]}}",
        (short) 0x3C00,
        (short) 0xC000);
    assertThat(Mc2.readWeights(spark, folder.toString(), "e.{group}.w").toJSON().collectAsList())
        .map(row -> row.replace("\"", ""))
        .containsExactly(
            "{group:up,row:0,values:[1.0,3.0]}",
            "{group:up,row:1,values:[2.0,4.0]}",
            "{group:down,row:0,values:[1.0]}");
    Files.writeString(
        folder.resolve("model.safetensors.index.json"),
        "{\"weight_map\":{\"b\":\"b.safetensors\"}}");
    assertThat(Mc2.readWeights(spark, folder.toString(), "b").toJSON().first())
        .isEqualTo("{\"group\":0,\"values\":[-2.0]}");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Mc2.readWeights(spark, folder.toString(), "e.up.w"))
        .withMessageContainingAll("matches no tensor", "[b, e.down.w]");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Mc2.readWeights(spark, folder + "/c", "b"))
        .withMessageContaining("does not exist");
    Files.writeString(folder.resolve("b.safetensors"), "this is not a checkpoint");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Mc2.readWeights(spark, folder.toString(), "b"))
        .withMessageContaining("b.safetensors is not a valid safetensors file");
  }
}
