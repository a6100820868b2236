package io.sparkcollectives.examples.jobs;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.examples.input.Sample;
import io.sparkcollectives.examples.input.Samples;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** k-means++ and then Lloyd's iterations, all in one gang, with one allReduce for each. */
public record KMeans(int k, int iterations, long seed) implements Serializable {
  /** {@code cost} is the sum of the squared distances to the nearest centre. */
  public record Model(double[][] centres, long[] sizes, double cost) implements Serializable {}

  public Model fit(Samples samples, int ranks, Progress progress) {
    int width = samples.width();
    if ((long) k * (width + 1) >= Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          k + " centres of " + width + " features are too many; expected under 2^31 values.");
    }
    return Collectives.on(samples.rows())
        .ranks(ranks)
        .run(
            (comm, items) -> {
              List<Sample> rows = Vectors.list(items.iterator());
              return refine(comm, rows, seeds(comm, rows, width), progress);
            });
  }

  /** Every rank draws the same numbers, so all know whose row is the next centre. */
  private double[][] seeds(Communicator comm, List<Sample> rows, int width) {
    Random random = new Random(seed);
    double[][] centres = new double[k][width];
    double[] odds = new double[rows.size()];
    Arrays.fill(odds, 1);
    for (int c = 0; c < k; c++) {
      double[] totals =
          comm.allGather(Tensor.of(new double[] {Arrays.stream(odds).sum()})).toDoubleArray();
      int owner = draw(totals, random.nextDouble());
      int row = draw(odds, random.nextDouble());
      if (owner < 0) {
        throw new IllegalArgumentException(
            "--k is " + k + ", but the input has only " + c + " different rows.");
      }
      double[] centre = comm.rank() == owner ? rows.get(row).toDense(width) : centres[c];
      comm.broadcast(Tensor.of(centre), owner);
      centres[c] = centre;
      boolean first = c == 0;
      double norm = Vectors.dot(centre, centre);
      Arrays.setAll(
          odds,
          i -> Math.min(first ? Double.MAX_VALUE : odds[i], distance(rows.get(i), centre, norm)));
    }
    return centres;
  }

  /** -1 if all odds are 0. */
  private static int draw(double[] odds, double uniform) {
    double rest = uniform * Arrays.stream(odds).sum();
    int drawn = -1;
    for (int i = 0; i < odds.length && rest >= 0; i++) {
      drawn = odds[i] > 0 ? i : drawn;
      rest -= odds[i];
    }
    return drawn;
  }

  /** Squared. A sparse row costs only its entries. */
  private static double distance(Sample row, double[] centre, double centreNorm) {
    double near = 0;
    double covered = 0;
    for (int i = 0; i < row.values().length; i++) {
      double c = centre[row.index(i)];
      near += (row.values()[i] - c) * (row.values()[i] - c);
      covered += c * c;
    }
    return near + (row.values().length == centre.length ? 0 : Math.max(0, centreNorm - covered));
  }

  private Model refine(
      Communicator comm, List<Sample> rows, double[][] centres, Progress progress) {
    int stride = centres[0].length + 1;
    for (int iteration = 1; ; iteration++) {
      double[] sums = assign(rows, centres);
      comm.allReduce(Tensor.of(sums), ReduceOp.SUM);
      long[] sizes =
          IntStream.range(0, k).mapToLong(c -> (long) sums[c * stride + stride - 1]).toArray();
      double[][] moved = new double[k][];
      Arrays.setAll(
          moved,
          c ->
              sizes[c] == 0
                  ? centres[c]
                  : Arrays.stream(sums, c * stride, c * stride + stride - 1)
                      .map(sum -> sum / sizes[c])
                      .toArray());
      if (iteration > iterations || Arrays.deepEquals(moved, centres)) {
        return new Model(centres, sizes, sums[k * stride]);
      }
      progress.report(comm, "iteration %3d: cost %.8g", iteration, sums[k * stride]);
      System.arraycopy(moved, 0, centres, 0, k);
    }
  }

  /** For each centre the sum of its rows and their number, and last the cost. */
  private double[] assign(List<Sample> rows, double[][] centres) {
    int stride = centres[0].length + 1;
    double[] norms =
        Stream.of(centres).mapToDouble(centre -> Vectors.dot(centre, centre)).toArray();
    double[] sums = new double[k * stride + 1];
    for (Sample row : rows) {
      int nearest = 0;
      double least = Double.POSITIVE_INFINITY;
      for (int c = 0; c < k; c++) {
        double distance = distance(row, centres[c], norms[c]);
        if (distance < least) {
          nearest = c;
          least = distance;
        }
      }
      Vectors.addScaled(1, row, sums, nearest * stride);
      sums[nearest * stride + stride - 1]++;
      sums[k * stride] += least;
    }
    return sums;
  }
}
