package io.sparkcollectives.ml.internal.kmeans;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.math.VectorMath;
import io.sparkcollectives.ml.internal.rows.RowBlock;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.spi.Rank;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

/**
 * Chooses the initial centres. k-means|| (Bahmani and others, 2012) samples candidate rows in
 * rounds, by their distance from earlier candidates. It weighs each candidate by the rows nearest
 * to it, and clusters the candidates on rank 0.
 */
final class InitialCentres {
  /** With a small k, 2k rows in a round would describe the data poorly. */
  private static final int MIN_ROUND_SIZE = 64;

  private static final int MAX_STARTS = 10;
  private static final int LOCAL_ITERATIONS = 30;

  /** Limits the restarts on rank 0, by the number of values that they read. */
  private static final double RESTART_BUDGET = 1e7;

  private final Rows rows;
  private final int k;
  private final boolean cosine;
  private final SplittableRandom random;

  /** The distinct rows sampled so far, in order, by their dense values. */
  private final Map<DoubleBuffer, RowBlock> sampled = new LinkedHashMap<>();

  InitialCentres(Rows rows, int k, boolean cosine, long seed) {
    this.rows = rows;
    this.k = k;
    this.cosine = cosine;
    this.random =
        new SplittableRandom(new SplittableRandom(seed).nextLong() + rows.comm().rank()).split();
  }

  /** Samples k distinct rows, or all distinct rows if there are fewer. */
  double[][] atRandom() {
    sampleByWeight(k);
    for (boolean more = true; more && sampled.size() < k; ) {
      more = sampleByDistance(k - sampled.size());
    }
    return Arrays.copyOf(points(), Math.min(k, sampled.size()));
  }

  double[][] byKMeansParallel(int rounds) {
    sampleByWeight(1);
    int size = (int) Math.min(rows.count(), Math.max(2L * k, MIN_ROUND_SIZE));
    boolean more = true;
    for (int round = 0; more && (round < rounds || sampled.size() < k); round++) {
      more = sampleByDistance(size);
    }
    if (sampled.size() <= k) {
      return points();
    }
    double[] weights = new double[sampled.size()];
    visitNearest((block, row, centre, distance) -> weights[centre] += block.weights()[row]);
    rows.comm().allReduce(Tensor.of(weights), ReduceOp.SUM);
    List<RowBlock> candidates = new ArrayList<>();
    sampled.values().forEach(row -> candidates.add(row.row(0, weights[candidates.size()])));
    sampled.clear();
    return rows.fromRankZero(() -> cluster(candidates));
  }

  private double[][] points() {
    return sampled.keySet().stream().map(DoubleBuffer::array).toArray(double[][]::new);
  }

  private void visitNearest(NearestCentres.Visitor visitor) {
    new NearestCentres(points()).assign(rows, rows.products(), visitor);
  }

  private void sampleByWeight(int size) {
    ReservoirSample sample = new ReservoirSample(size, random);
    for (RowBlock block : rows) {
      for (int row = 0; row < block.rows(); row++) {
        sample.offer(block, row, block.weights()[row]);
      }
    }
    add(sample);
  }

  /** Samples rows by their distance from the candidates. Returns whether any row was new. */
  private boolean sampleByDistance(int size) {
    ReservoirSample sample = new ReservoirSample(size, random);
    visitNearest(
        (block, row, centre, distance) ->
            sample.offer(block, row, block.weights()[row] * distance));
    int before = sampled.size();
    add(sample);
    return sampled.size() > before;
  }

  private void add(ReservoirSample sample) {
    List<RowBlock> more = sample.gather(rows.comm());
    int count = sampled.size() + more.size();
    rows.reserveHeap(
        2.0 * rows.tableLength(count, "candidates for centres"),
        "Choosing among " + count + " candidates for " + k + " centres");
    more.forEach(row -> sampled.putIfAbsent(DoubleBuffer.wrap(pointOf(row)), row));
  }

  private static double[] pointOf(RowBlock row) {
    double[] point = new double[row.width()];
    row.addTo(point, 0, 1);
    return point;
  }

  /** Runs k-means on the candidates a few times, and keeps the centres with the lowest cost. */
  private double[][] cluster(List<RowBlock> candidates) {
    double work = (double) k * candidates.stream().mapToLong(row -> row.values().length + 1).sum();
    double restarts = Math.min(MAX_STARTS - 1, RESTART_BUDGET / (work + (double) k * rows.width()));
    Lloyd lloyd = new Lloyd(RowBlock.packed(candidates), rows.products(), own -> {}, cosine);
    Lloyd.LloydState best = new Lloyd.LloydState(new double[0][]);
    for (int start = 0; start <= restarts; start++) {
      Lloyd.LloydState state = new Lloyd.LloydState(kMeansPlusPlus(candidates));
      while (state.iterations() < LOCAL_ITERATIONS && state.longestMove() > 0) {
        state = lloyd.step(state);
      }
      best = start == 0 || state.cost() < best.cost() ? state : best;
    }
    return best.centres();
  }

  /** Greedy k-means++: each centre is the best of a few draws. */
  private double[][] kMeansPlusPlus(List<RowBlock> candidates) {
    double[] weights = candidates.stream().mapToDouble(row -> row.weights()[0]).toArray();
    double[] distances = new double[weights.length];
    Arrays.fill(distances, Double.POSITIVE_INFINITY);
    double[][] centres = new double[k][];
    double[] odds = weights.clone();
    for (int c = 0; c < k; c++) {
      Rank.of(rows.comm()).checkAlive();
      double lowestCost = Double.POSITIVE_INFINITY;
      double[] nearer = distances;
      for (int draws = c == 0 ? 1 : 2 + (int) Math.log(k); draws > 0; draws--) {
        double[] point = pointOf(candidates.get(draw(odds)));
        double squares = VectorMath.dot(point, point);
        double[] after = distances.clone();
        Arrays.setAll(
            after, i -> Math.min(after[i], candidates.get(i).squaredDistance(0, point, squares)));
        double cost = VectorMath.dot(after, weights);
        if (cost <= lowestCost) {
          lowestCost = cost;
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

  /** Draws an index with a probability in proportion to its odds. */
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
