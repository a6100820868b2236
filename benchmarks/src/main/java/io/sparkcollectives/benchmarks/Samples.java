package io.sparkcollectives.benchmarks;

import java.io.Serializable;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.stream.DoubleStream;

/** The seconds that one contender took for one piece of work, turn by turn. */
record Samples(List<Double> seconds) implements Serializable {
  static Samples of(double... seconds) {
    return new Samples(DoubleStream.of(seconds).boxed().toList());
  }

  double median() {
    return Timing.median(seconds.stream().mapToDouble(Double::doubleValue).toArray());
  }

  /** This median divided by ours, and that ratio's range over our turns. Fewer samples repeat. */
  String ratioTo(Samples ours) {
    double[] ratios = new double[ours.seconds.size()];
    Arrays.setAll(ratios, turn -> seconds.get(turn % seconds.size()) / ours.seconds.get(turn));
    return withRange(median() / ours.median(), ratios);
  }

  static String withRange(double ratio, double[] ratios) {
    DoubleSummaryStatistics range = DoubleStream.of(ratios).summaryStatistics();
    return String.format(Locale.ROOT, "%.2f, %.2f to %.2f", ratio, range.getMin(), range.getMax());
  }
}
