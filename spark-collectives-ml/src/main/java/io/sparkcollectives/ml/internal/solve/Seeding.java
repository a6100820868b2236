package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.rows.Block;
import io.sparkcollectives.ml.internal.rows.Input;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.spi.Rank;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * The first centres. k-means|| (Bahmani and others, 2012) draws rows by their distance from those
 * drawn before, weighs each by the rows nearest to it, and clusters those on rank 0.
 */
final class Seeding {
  /** With a small k, 2k rows in a round would describe the data poorly. */
  private static final int FEWEST_IN_ROUND = 64;

  private static final int MOST_STARTS = 10;
  private static final int LOCAL_ITERATIONS = 30;

  /** Values that rank 0 may read for starts beyond the first. */
  private static final double BUDGET = 1e7;

  private final Rows rows;
  private final int k;
  private final SplittableRandom random;
  private final List<Block> drawn = new ArrayList<>();
  private final List<double[]> points = new ArrayList<>();
  private final Set<DoubleBuffer> distinct = new HashSet<>();

  Seeding(Rows rows, int k, long seed) {
    this.rows = rows;
    this.k = k;
    this.random =
        new SplittableRandom(new SplittableRandom(seed).nextLong() + rows.comm().rank()).split();
  }

  /** k rows, or all that differ if those are fewer. */
  double[][] atRandom() {
    drawAny(k);
    for (boolean more = true; more && drawn.size() < k; ) {
      more = drawFar(k - drawn.size());
    }
    return points.stream().limit(k).toArray(double[][]::new);
  }

  double[][] inParallel(int rounds) {
    drawAny(1);
    int size = (int) Math.min(rows.count(), Math.max(2L * k, FEWEST_IN_ROUND));
    boolean more = true;
    for (int round = 0; more && (round < rounds || drawn.size() < k); round++) {
      more = drawFar(size);
    }
    if (drawn.size() <= k) {
      return points.toArray(double[][]::new);
    }
    double[] weights = new double[drawn.size()];
    centres()
        .assign(
            rows,
            rows.products(),
            (block, row, centre, distance) -> weights[centre] += block.weights()[row]);
    rows.comm().allReduce(Tensor.of(weights), ReduceOp.SUM);
    points.clear();
    distinct.clear();
    double[][] chosen =
        rows.comm().rank() == 0
            ? cluster(
                IntStream.range(0, weights.length)
                    .mapToObj(i -> drawn.get(i).row(0, weights[i]))
                    .toList())
            : null;
    return rows.comm().broadcastObject(chosen, 0);
  }

  private Centres centres() {
    return new Centres(points.toArray(double[][]::new));
  }

  private void drawAny(int size) {
    RowSample sample = new RowSample(size, random);
    for (Block block : rows) {
      for (int row = 0; row < block.rows(); row++) {
        sample.offer(block, row, block.weights()[row]);
      }
    }
    add(sample);
  }

  /** False if all rows have been drawn. */
  private boolean drawFar(int size) {
    RowSample sample = new RowSample(size, random);
    centres()
        .assign(
            rows,
            rows.products(),
            (block, row, centre, distance) ->
                sample.offer(block, row, block.weights()[row] * distance));
    int before = drawn.size();
    add(sample);
    return drawn.size() > before;
  }

  private void add(RowSample sample) {
    List<Block> more = sample.gather(rows.comm());
    int count = drawn.size() + more.size();
    rows.reserve(
        2.0 * rows.lengthFor(count, "candidates for centres"),
        "Choosing among " + count + " candidates for " + k + " centres");
    for (Block row : more) {
      double[] point = pointOf(row);
      if (distinct.add(DoubleBuffer.wrap(point))) {
        drawn.add(row);
        points.add(point);
      }
    }
  }

  private static double[] pointOf(Block row) {
    double[] point = new double[row.width()];
    row.addTo(point, 0, 1);
    return point;
  }

  /** The best of a few starts. */
  private double[][] cluster(List<Block> candidates) {
    double work = (double) k * candidates.stream().mapToLong(row -> row.values().length + 1).sum();
    Iterable<Block> packed = Block.packed(candidates);
    double[][] best = new double[0][];
    double least = Double.POSITIVE_INFINITY;
    for (int start = 0;
        start <= Math.min(MOST_STARTS - 1, BUDGET / (work + (double) k * rows.width()));
        start++) {
      double[][] centres = spread(candidates);
      Lloyd lloyd =
          new Lloyd(
              packed, rows.products(), own -> {}, rows.input().use() == Input.Use.COSINE, centres);
      int iterations = 0;
      while (iterations < LOCAL_ITERATIONS && lloyd.move() > 0) {
        iterations++;
      }
      if (start == 0 || lloyd.cost() < least) {
        best = centres;
        least = lloyd.cost();
      }
    }
    return best;
  }

  /** k-means++, which takes the best of a few draws for each centre. */
  private double[][] spread(List<Block> candidates) {
    double[] weights = candidates.stream().mapToDouble(row -> row.weights()[0]).toArray();
    double[] distances = new double[weights.length];
    Arrays.fill(distances, Double.POSITIVE_INFINITY);
    double[][] centres = new double[k][];
    double[] odds = weights.clone();
    for (int c = 0; c < k; c++) {
      Rank.of(rows.comm()).checkAlive();
      double least = Double.POSITIVE_INFINITY;
      double[] nearer = distances;
      for (int draws = c == 0 ? 1 : 2 + (int) Math.log(k); draws > 0; draws--) {
        double[] point = pointOf(candidates.get(draw(odds)));
        double squares = Loops.dot(point, point);
        double[] before = distances;
        double[] after =
            IntStream.range(0, odds.length)
                .mapToDouble(
                    i -> Math.min(before[i], candidates.get(i).distance(0, point, squares)))
                .toArray();
        double cost = Loops.dot(after, weights);
        if (cost <= least) {
          least = cost;
          nearer = after;
          centres[c] = point;
        }
      }
      distances = nearer;
      for (int i = 0; i < odds.length; i++) {
        odds[i] = weights[i] * distances[i];
      }
    }
    return centres;
  }

  private int draw(double[] odds) {
    double rest = random.nextDouble() * Arrays.stream(odds).sum();
    int chosen = 0;
    for (int i = 0; i < odds.length && rest >= 0; i++) {
      chosen = odds[i] > 0 ? i : chosen;
      rest -= odds[i];
    }
    return chosen;
  }
}
