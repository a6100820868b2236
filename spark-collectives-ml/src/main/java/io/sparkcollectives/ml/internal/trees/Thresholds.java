package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.TaskStore;
import io.sparkcollectives.ml.internal.mllib.MllibDraws;
import io.sparkcollectives.ml.internal.rows.MlSettings;
import io.sparkcollectives.ml.internal.rows.RowBlock;
import io.sparkcollectives.ml.internal.rows.RowIds;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntUnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/**
 * Finds the thresholds at which continuous features may be split, by MLlib's rule and from MLlib's
 * sample of the rows. Each rank sorts the sampled values of some features. A large sample is
 * stored, and exchanged in several rounds.
 */
final class Thresholds {
  private static final int SMALLEST_SAMPLE = 10_000;

  /** An entry of the sample is three doubles: its feature, its value and its weight. */
  private static final int FIELDS = 3;

  private static final int STORED_AT_ONCE = FIELDS << 15;

  private final Rows rows;
  private final TreeParams params;
  private final int bins;
  private final double fraction;
  private final SampleRound[] rounds;

  /** The sampled entries of the features that one round exchanges. */
  private static final class SampleRound {
    final List<TaskStore<double[]>> stored = new ArrayList<>();
    double[] entries = new double[FIELDS];
    int length;

    void add(int feature, double value, double weight) {
      if (length == STORED_AT_ONCE) {
        stored.add(new TaskStore<>(List.of(entries.clone())));
        length = 0;
      } else if (length == entries.length) {
        entries = Arrays.copyOf(entries, 2 * length);
      }
      entries[length++] = feature;
      entries[length++] = value;
      entries[length++] = weight;
    }

    List<double[]> take() {
      List<double[]> all = new ArrayList<>();
      for (TaskStore<double[]> part : stored) {
        all.addAll(part.read());
        part.drop();
      }
      all.add(Arrays.copyOf(entries, length));
      return all;
    }
  }

  private Thresholds(Rows rows, TreeParams params) {
    this.rows = rows;
    this.params = params;
    this.bins = params.bins(rows.count());
    this.fraction = Math.min(1, Math.max((double) bins * bins, SMALLEST_SAMPLE) / rows.count());
    double bytesPerRank = fraction * rows.entries() * FIELDS * Double.BYTES / rows.comm().size();
    int budget = Rank.of(rows.comm()).settings().get(MlSettings.TREE_BYTES);
    this.rounds = new SampleRound[(int) Math.min(rows.width(), 1 + bytesPerRank / budget)];
    Arrays.setAll(rounds, unused -> new SampleRound());
  }

  /** A collective call. Gives the ascending thresholds of each feature that has any. */
  static Map<Integer, double[]> find(Rows rows, TreeParams params) {
    Thresholds finder = new Thresholds(rows, params);
    finder.sample();
    Map<Integer, double[]> own = new HashMap<>();
    for (SampleRound round : finder.rounds) {
      finder.addThresholds(finder.exchange(round.take()), own);
    }
    Map<Integer, double[]> all = new TreeMap<>();
    rows.comm().allGatherObjects(own).forEach(all::putAll);
    return all;
  }

  private void sample() {
    Replay sampled =
        new Replay(partition -> MllibDraws.sample(params.seed(), partition, fraction), 1);
    for (RowBlock block : rows) {
      for (int row = 0; row < block.rows(); row++) {
        long id = block.ids()[row];
        if (id != RowIds.HELD_OUT && sampled.at(id).getAsInt() > 0) {
          sample(block, row);
        }
      }
    }
  }

  private void sample(RowBlock block, int row) {
    for (int entry = block.start(row); entry < block.start(row + 1); entry++) {
      int feature = block.column(row, entry);
      if (block.values()[entry] != 0 && params.categoriesOf(feature) == 0) {
        rounds[feature % rounds.length].add(feature, block.values()[entry], block.weights()[row]);
      }
    }
  }

  /** Sends each entry to the rank that sorts its feature, and gives this rank's entries. */
  private List<double[]> exchange(List<double[]> entries) {
    int ranks = rows.comm().size();
    double[][] parts = grouped(entries, ranks, feature -> feature / rounds.length % ranks);
    return rows.comm().allToAllV(Stream.of(parts).map(part -> Tensor.of(part)).toList()).stream()
        .map(Tensor::toDoubleArray)
        .toList();
  }

  private static double[][] grouped(List<double[]> entries, int groups, IntUnaryOperator groupOf) {
    int[] lengths = new int[groups];
    for (double[] part : entries) {
      for (int at = 0; at < part.length; at += FIELDS) {
        lengths[groupOf.applyAsInt((int) part[at])] += FIELDS;
      }
    }
    double[] none = {};
    double[][] grouped = new double[groups][];
    Arrays.setAll(grouped, group -> lengths[group] == 0 ? none : new double[lengths[group]]);
    for (double[] part : entries) {
      for (int at = 0; at < part.length; at += FIELDS) {
        int group = groupOf.applyAsInt((int) part[at]);
        lengths[group] -= FIELDS;
        System.arraycopy(part, at, grouped[group], lengths[group], FIELDS);
      }
    }
    return grouped;
  }

  private void addThresholds(List<double[]> entries, Map<Integer, double[]> byFeature) {
    int stride = (int) Math.min(rows.width(), (long) rounds.length * rows.comm().size());
    for (double[] ofFeature :
        grouped(entries, rows.width() / stride + 1, feature -> feature / stride)) {
      if (ofFeature.length > 0) {
        byFeature.put((int) ofFeature[0], thresholds(ofFeature));
      }
    }
  }

  private double[] thresholds(double[] entries) {
    int count = entries.length / FIELDS;
    double[] values = new double[count + 1];
    double sampledWeight = 0;
    for (int i = 0; i < count; i++) {
      values[i] = entries[FIELDS * i + 1];
      sampledWeight += entries[FIELDS * i + 2];
    }
    // What the sample lacks of its expected weight counts as the value 0, even if chance is the
    // cause.
    double expected = fraction * rows.totals().weight();
    boolean hasZero = expected - sampledWeight > Math.ulp(1.0) * count * 100;
    values = distinct(values, hasZero ? count + 1 : count);
    double[] weights = new double[values.length];
    for (int i = 0; i < count; i++) {
      weights[Cuts.countBelow(values, entries[FIELDS * i + 1])] += entries[FIELDS * i + 2];
    }
    if (hasZero) {
      weights[Cuts.countBelow(values, 0)] = expected - sampledWeight;
    }
    return quantiles(values, weights, expected / bins);
  }

  private static double[] distinct(double[] values, int count) {
    Arrays.sort(values, 0, count);
    int kept = 1;
    for (int i = 1; i < count; i++) {
      if (values[i] != values[kept - 1]) {
        values[kept++] = values[i];
      }
    }
    return Arrays.copyOf(values, kept);
  }

  /**
   * Takes every midpoint if there are few values, and else the one nearest to each multiple of the
   * step.
   */
  private double[] quantiles(double[] values, double[] weights, double step) {
    DoubleStream.Builder thresholds = DoubleStream.builder();
    double below = weights[0];
    double target = step;
    for (int i = 1; i < values.length; i++) {
      if (values.length <= bins
          || Math.abs(below - target) < Math.abs(below + weights[i] - target)) {
        thresholds.add((values[i - 1] + values[i]) / 2);
        target += step;
      }
      below += weights[i];
    }
    return thresholds.build().toArray();
  }
}
