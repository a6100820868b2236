package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.BatchMatMulReduceScatterAllToAll;
import io.sparkcollectives.mc2.GroupedMatMulAllReduce;
import io.sparkcollectives.mc2.Mesh;
import java.io.Closeable;
import java.io.IOException;
import java.io.Serializable;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.function.IntBinaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * One fused operator on groups of {@code rows} rows, with N = 2,048. It is timed as a {@link Sweep}
 * is. The inputs are small whole numbers that differ by row, column, group and rank, so a misplaced
 * value shows, and each type holds the results exactly.
 *
 * @param operator "grouped", on 2 ranks, or "batched", on a 2 x 2 mesh
 */
record FusedCase(String operator, ElementType type, int groups, int rows, int k, int samples)
    implements Serializable {
  static final int WIDTH = 2048;

  String label() {
    return String.format(
        Locale.ROOT,
        "%s, %s, %d x %,d rows",
        operator.equals("grouped") ? "GroupedMatMulAllReduce" : "BatchMatMulReduceScatterAllToAll",
        type.name().toLowerCase(Locale.ROOT),
        groups,
        rows);
  }

  String argument() {
    return operator + ":" + type + ":" + rows + ":" + samples;
  }

  private static int inRow(int row, int rank) {
    return 1 + row % 13 + rank;
  }

  private static int inColumn(int group, int column) {
    return 1 + (group + column) % 7;
  }

  private static float[] matrix(int height, int width, IntBinaryOperator value) {
    float[] values = new float[height * width];
    for (int i = 0; i < values.length; i++) {
      values[i] = (float) value.applyAsInt(i / width, i % width);
    }
    return values;
  }

  /** All groups' rows, one below the other. */
  private Tensor input(Communicator comm) {
    return Tensor.of(
            matrix(groups * rows, k, (row, unused) -> inRow(row, comm.rank())), groups * rows, k)
        .to(type);
  }

  private Tensor weights() {
    return Tensor.of(
            matrix(groups * k, WIDTH, (row, column) -> inColumn(row / k, column)), groups, k, WIDTH)
        .to(type);
  }

  /** The products of an input row on the two ranks from {@code first} on, added up. */
  private int sum(int first, int row, int column) {
    return k * (inRow(row, first) + inRow(row, first + 1)) * inColumn(row / rows, column);
  }

  private float[] allSums() {
    return matrix(groups * rows, WIDTH, (row, column) -> sum(0, row, column));
  }

  /** That quarter of each group's sums, from the first row of the mesh and then from the second. */
  private float[] quarters(int quarter) {
    int share = rows / 4;
    return matrix(
        2 * groups * share,
        WIDTH,
        (row, column) ->
            sum(
                row / share / groups * 2,
                row / share % groups * rows + quarter * share + row % share,
                column));
  }

  /** Work that is ready to be run again and again, with what has to be closed after it. */
  record Prepared(Communicator comm, float[] expected, Callable<Tensor> work, Closeable held)
      implements Timing.Contender, Closeable {
    @Override
    public double run() throws Exception {
      comm.barrier();
      long started = System.nanoTime();
      Tensor y = work.call();
      double seconds = comm.max((System.nanoTime() - started) / 1e9);
      Timing.check(
          y.to(ElementType.FLOAT32).asFloatBuffer().equals(FloatBuffer.wrap(expected)), "A matmul");
      return seconds;
    }

    @Override
    public void close() throws IOException {
      held.close();
    }
  }

  double measure(Communicator comm) throws Exception {
    try (Prepared work = fused(comm)) {
      return Timing.alternate(samples / 2, samples, work)[0].median();
    }
  }

  Prepared fused(Communicator comm) {
    Tensor x = input(comm);
    Tensor weights = weights();
    if (operator.equals("batched")) {
      var op =
          BatchMatMulReduceScatterAllToAll.on(Mesh.of(comm, 2, 2))
              .weight(weights)
              .shardType(1)
              .prepare();
      return new Prepared(
          comm, quarters(comm.rank()), () -> op.run(x.reshape(groups, rows, k)), op::close);
    }
    long[] ends = LongStream.rangeClosed(1, groups).map(g -> g * rows).toArray();
    var op =
        GroupedMatMulAllReduce.on(comm)
            .weights(
                IntStream.range(0, groups)
                    .mapToObj(g -> weights.slice(g, g + 1).reshape(k, WIDTH))
                    .toList())
            .splitItem(3)
            .prepare();
    return new Prepared(comm, allSums(), () -> op.run(List.of(x), ends).get(0), op::close);
  }

  /** For one group: the same matmul on this rank alone. */
  Prepared alone(Communicator comm) {
    Tensor x = input(comm);
    var op =
        GroupedMatMulAllReduce.on(comm.split(comm.rank(), 0))
            .weights(List.of(weights().reshape(k, WIDTH)))
            .prepare();
    return new Prepared(
        comm,
        matrix(rows, WIDTH, (row, column) -> k * inRow(row, comm.rank()) * inColumn(0, column)),
        () -> op.run(List.of(x)).get(0),
        op::close);
  }

  /** That matmul, and after it the same collectives. */
  Prepared unfused(Communicator comm) {
    Prepared matMul = alone(comm);
    if (operator.equals("batched")) {
      Mesh mesh = Mesh.of(comm, 2, 2);
      // The rows are taken to be in the order that the collectives want, which saves a copy.
      return new Prepared(
          comm,
          quarters(comm.rank() % 2 * 2 + comm.rank() / 2),
          () ->
              mesh.expertGroup()
                  .allToAll(mesh.tensorGroup().reduceScatter(matMul.work().call(), ReduceOp.SUM)),
          matMul);
    }
    return new Prepared(
        comm,
        allSums(),
        () -> {
          Tensor product = matMul.work().call();
          comm.allReduce(product, ReduceOp.SUM);
          return product;
        },
        matMul);
  }

  /**
   * The most that overlap can give: that matmul, while plain sockets move as many bytes. Nothing
   * waits for a product, and nothing is added up.
   */
  Prepared sketch(Communicator comm) throws IOException {
    Prepared matMul = alone(comm);
    int bytes = rows * WIDTH * Float.BYTES;
    PlainSockets sockets =
        new PlainSockets(comm, comm.size(), operator.equals("batched") ? bytes / 4 * 3 : bytes);
    return new Prepared(
        comm,
        matMul.expected(),
        () -> sockets.exchange(matMul.work()),
        () -> {
          matMul.close();
          sockets.close();
        });
  }
}
