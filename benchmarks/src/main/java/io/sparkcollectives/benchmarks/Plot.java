package io.sparkcollectives.benchmarks;

import com.google.errorprone.annotations.FormatMethod;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Time against size, on logarithmic axes, as SVG. */
final class Plot {
  private static final List<String> COLORS =
      List.of("#0b57d0", "#00a0c8", "#d93025", "#e8710a", "#a142f4", "#188038", "#5f6368");

  private final StringBuilder svg =
      new StringBuilder(
          "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='420' font-family='sans-serif' font-size='12'>\n<rect width='760' height='420' fill='white'/>\n");

  private Plot() {}

  static String of(List<Sweep> sweeps, Map<String, double[]> seconds) {
    Plot plot = new Plot();
    plot.add(
        "<text x='70' y='20' font-size='15'>allReduce of float32 between two processes (lower is better)</text>");
    for (int power = -7; power <= 0; power++) {
      double y = y(Math.pow(10, power));
      plot.add(
          "<path d='M70 %.1fH610' stroke='#ddd'/><text x='62' y='%.1f' text-anchor='end'>%s</text>",
          y, y + 4, Report.time(Math.pow(10, power)));
    }
    sweeps.forEach(
        sweep ->
            plot.add(
                "<text x='%.1f' y='405' text-anchor='middle'>%s</text>",
                x(sweep), Report.size(sweep.bytes())));
    int line = 0;
    for (Map.Entry<String, double[]> each : seconds.entrySet()) {
      String color = COLORS.get(line++ % COLORS.size());
      String points =
          IntStream.range(0, sweeps.size())
              .mapToObj(i -> Math.round(x(sweeps.get(i))) + "," + Math.round(y(each.getValue()[i])))
              .collect(Collectors.joining(" "));
      plot.add(
          "<polyline points='%s' fill='none' stroke='%s' stroke-width='%d'/>",
          points, color, each.getKey().startsWith("ours") ? 3 : 1);
      plot.add("<text x='630' y='%d' fill='%s'>%s</text>", 40 + 20 * line, color, each.getKey());
    }
    return plot.svg + "</svg>\n";
  }

  private static double x(Sweep sweep) {
    return 20 + 21.5 * Math.log(sweep.bytes()) / Math.log(2);
  }

  private static double y(double seconds) {
    return 35 - 50 * Math.log10(seconds);
  }

  @FormatMethod
  private void add(String format, Object... arguments) {
    svg.append(String.format(Locale.ROOT, format, arguments)).append('\n');
  }
}
