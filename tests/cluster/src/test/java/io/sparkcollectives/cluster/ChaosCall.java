package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.distributed.Gramian;
import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.mc2.distributed.Moe;
import io.sparkcollectives.mc2.distributed.Nearest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/** Each call on {@link ChaosInput}'s rows, with a check of every row by its id. */
enum ChaosCall {
  RUN,
  MAP_RDD,
  MAP_DATASET,
  BY_KEY,
  UNSEEDED_RDD,
  UNSEEDED_DATASET,
  AGGREGATE,
  REDUCE,
  ALL_REDUCE,
  REDUCE_SCATTER,
  ALL_GATHER,
  GROUPED_MATMUL,
  BATCH_MATMUL,
  MOE,
  GRAMIAN,
  COVARIANCE,
  NEAREST,
  SHARDS;

  private static final int ROWS = ChaosInput.ROWS;
  private static final int ROUNDS = 60;
  private static final Encoder<Row> STAMPED =
      Encoders.row(StructType.fromDDL("id long, stamp double"));

  /**
   * Makes the call and checks its result.
   *
   * @param ranks 0 leaves it to the call
   * @param variant chooses among a call's layouts, or among the operators on RDDs
   * @param badRow the id of the row on which the user's function throws, or -1
   */
  record Form(
      int ranks,
      ChaosReading reading,
      int variant,
      long badRow,
      Path folder,
      AtomicBoolean hasRead) {}

  boolean takesAFunction() {
    return compareTo(AGGREGATE) <= 0;
  }

  /** Whether a rerun may rightly be refused, because it gives a part that was read other rows. */
  boolean mayDisagree(ChaosInput input) {
    return switch (this) {
      case UNSEEDED_RDD, UNSEEDED_DATASET -> true;
      case ALL_GATHER -> input != ChaosInput.IN_ORDER && input != ChaosInput.FROM_FILES;
      case MAP_RDD, MAP_DATASET, GROUPED_MATMUL, BATCH_MATMUL, MOE, NEAREST ->
          input == ChaosInput.FALSE_ORDER;
      default -> false;
    };
  }

  void runAndCheck(Dataset<Row> rows, Form form) throws IOException {
    int ranks = form.ranks();
    long bad = form.badRow();
    Collectives.OnDataset<Row> table =
        ranks > 0 ? Collectives.on(rows).ranks(ranks) : Collectives.on(rows);
    Dataset<Row> weights = Mc2Test.weights(rows.sparkSession(), "3", "2");
    switch (this) {
      case RUN -> assertOnes(table.run((comm, own) -> countOften(comm, own, bad)));
      case MAP_RDD -> {
        Collectives<Long> ids = Collectives.on(rows.javaRDD().map(row -> row.getLong(0)));
        assertEachOnce(
            read(
                (ranks > 0 ? ids.ranks(ranks) : ids)
                    .mapPartitions((comm, own) -> passOn(comm, own, bad)),
                form));
      }
      case MAP_DATASET ->
          assertEachOnce(
              read(
                  table
                      .mapPartitions(
                          (comm, own) -> {
                            List<Long> ids = new ArrayList<>();
                            own.forEachRemaining(row -> ids.add(row.getLong(0)));
                            return passOn(comm, ids.iterator(), bad);
                          },
                          Encoders.LONG())
                      .javaRDD(),
                  form));
      case BY_KEY -> {
        List<Row> found =
            read(
                table
                    .by("group")
                    .mapPartitions((comm, own) -> stamped(comm, own, bad, comm.rank()), STAMPED)
                    .javaRDD(),
                form);
        assertEachOnce(found.stream().map(row -> row.getLong(0)).toList());
        assertThat(found.stream().map(row -> List.of(row.getLong(0) % 3, row.get(1))).distinct())
            .hasSize(3);
      }
      case UNSEEDED_RDD ->
          assertOneModel(read(table.mapPartitions((comm, own) -> unseeded(comm, own, bad)), form));
      case UNSEEDED_DATASET ->
          assertOneModel(
              read(
                  table.mapPartitions((comm, own) -> unseeded(comm, own, bad), STAMPED).javaRDD(),
                  form));
      case AGGREGATE ->
          assertOnes(
              table.aggregate(
                  ROWS, (times, row) -> times[checked(row.getLong(0), bad)]++, ReduceOp.SUM));
      case REDUCE -> assertOnes(table.reduce("hot", ReduceOp.SUM).toDoubleArray());
      case ALL_REDUCE ->
          assertThat(read(table.allReduce("hot", ReduceOp.SUM).javaRDD(), form))
              .isNotEmpty()
              .allSatisfy(row -> assertOnes(values(row, "value")));
      case REDUCE_SCATTER ->
          assertOnes(
              read(table.reduceScatter("hot", ReduceOp.SUM).javaRDD(), form).stream()
                  .flatMapToDouble(row -> Arrays.stream(values(row, "value")))
                  .toArray());
      case ALL_GATHER ->
          assertThat(
                  read(table.allGather("x").javaRDD(), form).stream()
                      .map(row -> Sparks.values(row, "value"))
                      .distinct())
              .singleElement()
              .satisfies(
                  all -> {
                    double[] xs = all.stream().mapToDouble(value -> value).toArray();
                    assertEachOnce(
                        IntStream.range(0, xs.length / 3)
                            .mapToObj(i -> Math.round(16 * xs[3 * i] + 256 * xs[3 * i + 1]))
                            .toList());
                  });
      case GROUPED_MATMUL -> {
        Layout layout = List.of(Layout.SPLIT, Layout.BY_GROUP, Layout.AUTO).get(form.variant() % 3);
        Mc2.Grouped call = Mc2.groupedMatMul(weights).layout(layout);
        assertYs((ranks > 0 ? call.ranks(ranks) : call).transform(rows), form, ChaosCall::product);
      }
      case BATCH_MATMUL -> {
        Mc2.Batched call = Mc2.batchMatMulReduceScatterAllToAll(weights);
        int tp = ranks == 4 ? 2 : 1;
        assertYs(
            (ranks > 0 ? call.mesh(ranks / tp, tp) : call).transform(rows),
            form,
            ChaosCall::product);
      }
      case MOE -> {
        Moe call = Mc2.moe(checkpoint(form.folder()).toString(), "moe").topK(1);
        assertYs((ranks > 0 ? call.mesh(ranks, 1) : call).transform(rows), form, ChaosCall::block);
      }
      case GRAMIAN -> {
        Gramian call = Mc2.gramian("hot");
        List<Row> matrix =
            read((ranks > 0 ? call.ranks(ranks) : call).transform(rows).javaRDD(), form);
        assertEachOnce(matrix.stream().map(row -> (long) row.getInt(0)).toList());
        assertOnes(
            matrix.stream().mapToDouble(row -> values(row, "values")[row.getInt(0)]).toArray());
      }
      case COVARIANCE -> {
        Gramian call = Mc2.covariance("hot");
        List<Row> matrix =
            read((ranks > 0 ? call.ranks(ranks) : call).transform(rows).javaRDD(), form);
        assertEachOnce(matrix.stream().map(row -> (long) row.getInt(0)).toList());
        assertThat(matrix)
            .allSatisfy(
                row ->
                    assertThat(values(row, "values")[row.getInt(0)])
                        .isCloseTo(1.0 / ROWS, within(1e-12)));
      }
      case NEAREST -> {
        Nearest call = Mc2.nearest(rows.selectExpr("id AS item", "x AS v")).k(1).queryCol("x");
        List<Row> pairs =
            read(
                (ranks > 0 ? call.ranks(ranks) : call)
                    .transform(rows)
                    .select("id", "item")
                    .javaRDD(),
                form);
        assertEachOnce(pairs.stream().map(row -> row.getLong(0)).toList());
        assertThat(pairs).allMatch(row -> row.getLong(0) == row.getLong(1));
      }
      case SHARDS -> {
        ChaosShards operator = ChaosShards.values()[form.variant() % ChaosShards.values().length];
        assertThat(read(operator.transform(rows), form))
            .map(Tensor::toDoubleArray)
            .containsExactly(operator.expected(0), operator.expected(1));
      }
    }
  }

  private static int checked(long id, long bad) throws IOException {
    if (id == bad) {
      throw new IOException("row " + id + " is bad");
    }
    return (int) id;
  }

  private static double[] countOften(Communicator comm, Iterable<Row> rows, long bad)
      throws Exception {
    double[] times = new double[ROWS];
    for (int round = 0; round < ROUNDS; round++) {
      for (Row row : rows) {
        times[checked(row.getLong(0), bad)]++;
      }
      talk(comm);
    }
    comm.allReduce(Tensor.of(times), ReduceOp.SUM);
    return Arrays.stream(times).map(count -> count / ROUNDS).toArray();
  }

  private static Iterator<Long> passOn(Communicator comm, Iterator<Long> ids, long bad)
      throws Exception {
    List<Long> own = new ArrayList<>();
    while (ids.hasNext()) {
      own.add((long) checked(ids.next(), bad));
    }
    for (int round = 0; round < ROUNDS; round++) {
      talk(comm);
    }
    return own.iterator();
  }

  /** Pairs each row's id with the stamp. */
  private static Iterator<Row> stamped(
      Communicator comm, Iterator<Row> rows, long bad, double stamp) throws Exception {
    return Tasks.map(
        passOn(comm, Tasks.map(rows, row -> row.getLong(0)), bad),
        id -> RowFactory.create(id, stamp));
  }

  /** Shuffles the rows among the ranks and draws a model, both without a seed. */
  private static Iterator<Row> unseeded(Communicator comm, Iterator<Row> rows, long bad)
      throws Exception {
    List<LongStream.Builder> parts =
        Stream.generate(LongStream::builder).limit(comm.size()).toList();
    rows.forEachRemaining(
        row -> parts.get(ThreadLocalRandom.current().nextInt(comm.size())).add(row.getLong(0)));
    Stream<Row> arrived =
        comm
            .allToAllV(parts.stream().map(part -> Tensor.of(part.build().toArray())).toList())
            .stream()
            .flatMap(
                part -> LongStream.of(part.toLongArray()).mapToObj(id -> RowFactory.create(id)));
    return stamped(comm, arrived.iterator(), bad, comm.max(Math.random()));
  }

  private static void assertOneModel(List<Row> rows) {
    assertEachOnce(rows.stream().map(row -> row.getLong(0)).toList());
    assertThat(rows.stream().map(row -> row.getDouble(1)).distinct()).hasSize(1);
  }

  /** Keeps bytes on the links, from heap tensors and allocated ones. */
  private static void talk(Communicator comm) throws InterruptedException {
    long[] data = LongStream.range(0, 50_000).toArray();
    Tensor tensor =
        ThreadLocalRandom.current().nextBoolean()
            ? comm.allocate(ElementType.INT64, data.length)
            : Tensor.zeros(ElementType.INT64, data.length);
    tensor.asLongBuffer().put(data);
    comm.allReduce(tensor, ReduceOp.SUM);
    assertThat(Arrays.stream(tensor.toLongArray()).sum()).isEqualTo(comm.size() * 49_999L * 25_000);
    Thread.sleep(5);
  }

  private static <T> List<T> read(JavaRDD<T> result, Form form) {
    return form.reading().read(result, form.hasRead());
  }

  private static double[] values(Row row, String column) {
    return Sparks.values(row, column).stream().mapToDouble(value -> value).toArray();
  }

  private static void assertOnes(double[] times) {
    assertThat(times).hasSize(ROWS).containsOnly(1);
  }

  private static void assertEachOnce(List<Long> ids) {
    assertThat(ids.stream().sorted().toList())
        .isEqualTo(LongStream.range(0, ROWS).boxed().toList());
  }

  private static void assertYs(Dataset<Row> result, Form form, LongFunction<double[]> expected) {
    List<Row> rows = read(result.select("id", "y").javaRDD(), form);
    assertEachOnce(rows.stream().map(row -> row.getLong(0)).toList());
    for (Row row : rows) {
      assertThat(values(row, "y")).containsExactly(expected.apply(row.getLong(0)), within(1e-4));
    }
  }

  /** The expected product of a row and {@link Mc2Test#weights}. */
  private static double[] product(long id) {
    double[] x = ChaosInput.x(id);
    return IntStream.range(0, 2)
        .mapToDouble(
            j ->
                IntStream.range(0, 3)
                    .mapToDouble(i -> x[i] * ((id % 3 * 7 + i * 3L + j * 5L) % 11 - 5))
                    .sum())
        .toArray();
  }

  /** Expert 1 is chosen where x[0] is above 15/32, and expert 0 elsewhere. */
  private static Path checkpoint(Path folder) throws IOException {
    Path file = folder.resolve("moe.safetensors");
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    tensors.put("moe.gate.weight", Tensor.of(new double[] {0, 0, 15 / 32.0, 1, 0, 0}, 2, 3));
    for (int i = 0; i < 6; i++) {
      tensors.put(
          "moe.experts." + i / 3 + ".w" + (i % 3 + 1) + ".weight", Checkpoints.matrix(i, 3, 3));
    }
    return Files.exists(file) ? file : Checkpoints.write(file, "F32", tensors);
  }

  private static double[] block(long id) {
    double[] x = ChaosInput.x(id);
    int first = x[0] > 15 / 32.0 ? 3 : 0;
    double[] gate = times(first, x);
    double[] up = times(first + 2, x);
    return times(
        first + 1,
        IntStream.range(0, 3)
            .mapToDouble(i -> gate[i] / (1 + Math.exp(-gate[i])) * up[i])
            .toArray());
  }

  private static double[] times(int seed, double[] x) {
    double[] matrix = Checkpoints.matrix(seed, 3, 3).toDoubleArray();
    return IntStream.range(0, 3)
        .mapToDouble(i -> IntStream.range(0, 3).mapToDouble(j -> matrix[3 * i + j] * x[j]).sum())
        .toArray();
  }
}
