package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.select.Devices;
import io.sparkcollectives.mc2.BatchMatMulReduceScatterAllToAll;
import io.sparkcollectives.mc2.GroupedMatMulAllReduce;
import io.sparkcollectives.mc2.Mesh;
import io.sparkcollectives.spi.Rank;
import java.io.Closeable;
import java.io.IOException;
import java.io.Serializable;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.function.IntBinaryOperator;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * One fused operator on groups of {@code rows} rows, with N = 2,048. It is timed as a {@link
 * CollectiveCase} is. The inputs are small whole numbers that differ by row, column, group and
 * rank, and in sign along K. So a misplaced value shows, and each type holds the results exactly.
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

  /** The case as an argument of torch_peer.py. */
  String argument() {
    return operator + ":" + type + ":" + rows + ":" + samples;
  }

  private static int xValue(int row, int rank) {
    return 1 + row % 13 + rank;
  }

  private static int weightValue(int group, int column) {
    return 1 + (group + column) % 7;
  }

  /** Both operands have this sign, which cancels only if their places along K match. */
  private static int sign(int alongK) {
    return alongK % 7 < 3 ? -1 : 1;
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
    float[] values = matrix(groups * rows, k, (row, i) -> sign(i) * xValue(row, comm.rank()));
    return Tensor.of(values, groups * rows, k).to(type);
  }

  private Tensor weights() {
    float[] values =
        matrix(groups * k, WIDTH, (row, column) -> sign(row % k) * weightValue(row / k, column));
    return Tensor.of(values, groups, k, WIDTH).to(type);
  }

  /** One element of the product, summed over the ranks {@code first} and {@code first + 1}. */
  private int sum(int first, int row, int column) {
    return k * (xValue(row, first) + xValue(row, first + 1)) * weightValue(row / rows, column);
  }

  private float[] allSums() {
    return matrix(groups * rows, WIDTH, (row, column) -> sum(0, row, column));
  }

  /** What the batched operator gives a rank: a quarter of each group's sums, from each mesh row. */
  private float[] quarters(int quarter) {
    int share = rows / 4;
    IntUnaryOperator source = row -> row / share % groups * rows + quarter * share + row % share;
    IntBinaryOperator value =
        (row, column) -> sum(row / share / groups * 2, source.applyAsInt(row), column);
    return matrix(2 * groups * share, WIDTH, value);
  }

  /** Work that can be run repeatedly, with its expected result and what to close afterwards. */
  record Prepared(Communicator comm, float[] expected, Callable<Tensor> work, Closeable resources)
      implements Timing.Contender, Closeable {
    @Override
    public double run() throws Exception {
      comm.barrier();
      long started = System.nanoTime();
      Tensor y = work.call();
      double seconds = comm.max((System.nanoTime() - started) / 1e9);
      Timing.check(
          y.to(ElementType.FLOAT32).asFloatBuffer().equals(FloatBuffer.wrap(expected)), "A matmul");
      Span.allocate(y.elementType(), (int) y.size())
          .copyTo(Span.of(y)); // The next run may reuse y.
      return seconds;
    }

    @Override
    public void close() throws IOException {
      resources.close();
    }
  }

  /** The case's products alone. Where the CPU lacks the type, they are widened as ours are. */
  BareOneDnn bare(Communicator comm) {
    Device device = Devices.cpu(Rank.of(comm), type);
    ElementType computed = device.inputType();
    return new BareOneDnn(
        device, input(comm).reshape(groups, rows, k).to(computed), weights().to(computed));
  }

  Prepared fused(Communicator comm) {
    Tensor x = comm.allocate(type, groups * rows, k);
    Span.of(input(comm)).copyTo(Span.of(x));
    Tensor weights = weights();
    if (operator.equals("batched")) {
      Mesh mesh = Mesh.of(comm, 2, 2);
      var op = BatchMatMulReduceScatterAllToAll.on(mesh).weight(weights).shardType(1).prepare();
      Tensor y = comm.allocate(type, 2 * groups, rows / 4, WIDTH);
      Runnable work = () -> op.runInto(x.reshape(groups, rows, k), y);
      return new Prepared(comm, quarters(comm.rank()), Executors.callable(work, y), op::close);
    }
    long[] ends = LongStream.rangeClosed(1, groups).map(g -> g * rows).toArray();
    var each = IntStream.range(0, groups).mapToObj(g -> weights.slice(g, g + 1).reshape(k, WIDTH));
    var op = GroupedMatMulAllReduce.on(comm).weights(each.toList()).splitItem(3).prepare();
    Tensor y = comm.allocate(type, groups * rows, WIDTH);
    Runnable work = () -> op.runInto(List.of(x), ends, List.of(y));
    return new Prepared(comm, allSums(), Executors.callable(work, y), op::close);
  }

  /** The matmul of a case with one group, on this rank alone. */
  Prepared alone(Communicator comm) {
    Tensor x = input(comm);
    Communicator self = comm.split(comm.rank(), 0);
    var op =
        GroupedMatMulAllReduce.on(self).weights(List.of(weights().reshape(k, WIDTH))).prepare();
    IntBinaryOperator value =
        (row, column) -> k * xValue(row, comm.rank()) * weightValue(0, column);
    return new Prepared(
        comm, matrix(rows, WIDTH, value), () -> op.run(List.of(x)).get(0), op::close);
  }

  /** The matmul of {@link #alone}, and after it the fused operator's collectives. */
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
   * A bound on what overlap can gain: the matmul of {@link #alone}, while plain sockets move as
   * many bytes. Nothing waits for a product, and nothing is summed.
   */
  Prepared besideSockets(Communicator comm) throws IOException {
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
