package io.sparkcollectives.benchmarks;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;

/** The seconds of contenders that took turns: by name, then by turn, then by case. */
record Turns(Map<String, List<double[]>> seconds) {
  /** Runs the contenders in turn, after one more turn that warms them up. */
  static Turns take(int turns, Map<String, Callable<double[]>> contenders) throws Exception {
    Map<String, List<double[]>> seconds = new LinkedHashMap<>();
    for (int turn = -1; turn < turns; turn++) {
      for (Map.Entry<String, Callable<double[]>> each : contenders.entrySet()) {
        double[] taken = each.getValue().call();
        if (turn >= 0) {
          seconds.computeIfAbsent(each.getKey(), unused -> new ArrayList<>()).add(taken);
        }
      }
    }
    return new Turns(seconds);
  }

  /** A contender's times for one case. Empty if it did not run. */
  Optional<Samples> samples(String name, int index) {
    return Optional.ofNullable(seconds.get(name))
        .map(turns -> new Samples(turns.stream().map(turn -> turn[index]).toList()));
  }

  double median(String name, int index) {
    return samples(name, index).orElseThrow().median();
  }

  /** For each turn, the geometric mean over the cases of the fastest peer's time over ours. */
  double[] ratios(String ours, List<Integer> cases, List<String> peers) {
    double[] logs = new double[requireNonNull(seconds.get(ours)).size()];
    for (int turn = 0; turn < logs.length; turn++) {
      for (int i : cases) {
        logs[turn] += Math.log(fastest(peers, turn, i) / fastest(List.of(ours), turn, i));
      }
    }
    return Arrays.stream(logs).map(sum -> Math.exp(sum / cases.size())).toArray();
  }

  private double fastest(List<String> names, int turn, int index) {
    var times = names.stream().map(name -> requireNonNull(seconds.get(name)).get(turn)[index]);
    return Collections.min(times.toList());
  }
}
