package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/** A lazy result comes from one attempt of its gang, or from attempts that agree. */
class RerunsTest extends OnLocalSpark {
  private static final String REFUSAL = "when it was computed again";

  record Model(String name, double weight, float[] more) implements Serializable {}

  /** An object that serializes itself, and whose value is in no serializable field. */
  static final class SelfWriting implements Serializable {
    private static final long serialVersionUID = 1;
    private final transient double value;

    SelfWriting(double value) {
      this.value = value;
    }

    private void writeObject(ObjectOutputStream out) throws IOException {
      out.writeLong(Math.round(value * 1e6));
    }
  }

  /** Lists that all hold each other, and the value. */
  private static Object graph(double value) {
    List<List<Object>> nodes = Stream.<List<Object>>generate(ArrayList::new).limit(30).toList();
    nodes.forEach(node -> node.addAll(nodes));
    nodes.get(7).add(value);
    return nodes.get(0);
  }

  /** Reads the first partition, loses all shuffles, and reads the others. */
  private static <T> List<T> acrossALoss(JavaRDD<T> result) throws IOException {
    List<T> all = new ArrayList<>(result.collectPartitions(new int[] {0})[0]);
    Disturbances.deleteShuffleFiles();
    Stream.of(result.collectPartitions(IntStream.range(1, result.getNumPartitions()).toArray()))
        .forEach(all::addAll);
    return all;
  }

  /** Draws a number between 1 and 1 + noise, the same on all ranks. */
  private static double draw(Communicator comm, double noise) {
    return 1 + noise * (0.5 + 0.5 * comm.max(Math.random()));
  }

  private static Object shaped(String shape, double value) {
    return switch (shape) {
      case "double" -> value;
      case "pair" -> new Tuple2<>(1e18, value);
      case "record" -> new Model("m", 2, new float[] {(float) value});
      case "map" -> new HashMap<>(Map.of("a", value, "b", Double.NaN));
      case "tensor" -> Tensor.of(new double[] {value, Double.POSITIVE_INFINITY});
      case "vector" -> Vectors.sparse(9, new int[] {3}, new double[] {value});
      case "graph" -> graph(value);
      case "self-writing" -> new SelfWriting(value);
      default -> RowFactory.create("a", List.of(new double[] {value}));
    };
  }

  private static JavaRDD<Object> objects(String shape, double noise) {
    return Collectives.on(Sparks.numbers(spark, 2, 2))
        .mapPartitions((comm, items) -> List.of(shaped(shape, draw(comm, noise))).iterator());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "double",
        "pair",
        "record",
        "map",
        "tensor",
        "vector",
        "row",
        "graph",
        "self-writing"
      })
  void objectsMayDifferOnlyByRounding(String shape) throws IOException {
    assertThat(acrossALoss(objects(shape, 1e-12))).hasSize(2);
    assertThatThrownBy(() -> acrossALoss(objects(shape, 1e3)))
        .hasMessageContainingAll(REFUSAL, "Seed", "checkpoint");
  }

  /** The gang passes on a column that is computed from r, which each attempt draws anew. */
  private static JavaRDD<Integer> rows(String column, double noise) {
    Dataset<Row> input =
        spark
            .range(0, 100, 1, 2)
            .selectExpr("id", "1 + " + noise + " * java_method('java.lang.Math', 'random') AS r")
            .selectExpr("id * 1e18 AS large", column);
    return Collectives.on(input)
        .mapPartitions((comm, own) -> own, input.encoder())
        .javaRDD()
        .map(Row::size);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "r",
        "float(r / 3)",
        "array_repeat(r, 1500)",
        "array(float(r), NULL)",
        "map(id, r)",
        "named_struct('a', 'text', 'b', array(array(r)))",
        "string(int(r))"
      })
  void rowsMayDifferOnlyByRounding(String column) throws IOException {
    assertThat(acrossALoss(rows(column, 1e-9))).hasSize(100);
    assertThatThrownBy(() -> acrossALoss(rows(column, 5))).hasMessageContaining(REFUSAL);
  }

  @Test
  void anUnseededGangMayRunAgainBeforeARowWasRead() throws IOException {
    JavaRDD<Object> result = objects("double", 1);
    Disturbances.Once lost = Disturbances.Once.create();
    JavaRDD<Object> afterALoss =
        Sparks.numbers(spark, 1, 1)
            .zipPartitions(
                result.coalesce(1),
                (first, models) -> {
                  if (lost.take()) {
                    Disturbances.deleteShuffleFiles();
                  }
                  return models;
                });
    assertThat(afterALoss.collect()).hasSize(2).containsOnly(result.first());
    assertThat(lost.wasTaken()).isTrue();
  }

  @Test
  void aCachedPartIsNotJoinedByAnotherAttempts() throws IOException {
    JavaRDD<Object> result = objects("double", 1e3).cache();
    var unused = result.first();
    Disturbances.deleteShuffleFiles();
    assertThatThrownBy(result::collect).hasMessageContaining(REFUSAL);
  }

  @ParameterizedTest
  @ValueSource(strings = {"groupedMatMul", "nearest"})
  void anOperatorOnFewerPartitionsThanRanksGivesEachRowOnceOrFails(String operator)
      throws IOException {
    Dataset<Row> one = Mc2Test.rows(spark, 1, "id % 3", "2");
    Function<Dataset<Row>, JavaRDD<Long>> ids =
        rows ->
            (operator.equals("nearest")
                    ? Mc2.nearest(spark.sql("SELECT array(0, 0) AS v"))
                        .queryCol("x")
                        .ranks(3)
                        .transform(rows)
                    : Mc2.groupedMatMul(Mc2Test.weights(spark, "2", "2")).ranks(3).transform(rows))
                .javaRDD()
                .map(row -> row.getLong(0));
    assertThat(acrossALoss(ids.apply(one))).hasSize(60).doesNotHaveDuplicates();
    assertThat(acrossALoss(ids.apply(Disturbances.reordered(one.repartition(2)))))
        .hasSize(60)
        .doesNotHaveDuplicates();
    assertThatThrownBy(() -> acrossALoss(ids.apply(Disturbances.reordered(one))))
        .hasMessageContaining(REFUSAL);
  }
}
