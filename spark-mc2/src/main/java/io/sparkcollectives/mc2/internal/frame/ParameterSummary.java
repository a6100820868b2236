package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.spi.Checks.require;

import io.sparkcollectives.spi.Checks;
import io.sparkcollectives.spi.spark.Frames;
import java.io.Serializable;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** Which rows of which groups a DataFrame of parameters has, and what is wrong with them. */
final class ParameterSummary implements Serializable {
  private static final long serialVersionUID = 1;

  record Seen(BitSet rows, int width) implements Serializable {}

  private final String role;
  private final HashMap<String, Seen> groups = new HashMap<>();
  private @Nullable String problem;

  private ParameterSummary(String role) {
    this.role = role;
  }

  /** Runs a job. A problem comes back as text, because Spark would retry an exception. */
  static Map<String, Seen> of(Parameters parameters) {
    String role = parameters.role();
    Parameters.Reader reader = parameters.reader();
    ParameterSummary all = new ParameterSummary(role);
    for (ParameterSummary part :
        Frames.summarize(
            parameters.table(), "Mc2: checking the " + role, rows -> take(role, reader, rows))) {
      require(part.problem == null, "%s", part.problem);
      part.groups.forEach(
          (group, seen) -> seen.rows().stream().forEach(row -> all.add(group, row, seen.width())));
    }
    return all.groups;
  }

  private static ParameterSummary take(
      String role, Parameters.Reader reader, Iterator<InternalRow> rows) {
    ParameterSummary summary = new ParameterSummary(role);
    while (summary.problem == null && rows.hasNext()) {
      InternalRow row = rows.next();
      try {
        Parameters.Entry entry = reader.read(row);
        summary.add(entry.group(), entry.row(), entry.values().length());
      } catch (IllegalArgumentException e) {
        summary.problem = e.getMessage();
      }
    }
    return summary;
  }

  private void add(String group, int row, int width) {
    Seen seen = groups.computeIfAbsent(group, unused -> new Seen(new BitSet(), width));
    if (seen.rows().get(row)) {
      throw Checks.badArgument(
          "%s has %sgroup %s twice; expected it once.",
          role, role.equals("weights") ? "row " + row + " of " : "", group);
    }
    if (seen.width() != width) {
      throw Checks.badArgument(
          "Column '%s.values' holds %d values in row %d of group %s; expected %d, as in the group's other rows.",
          role, width, row, group, seen.width());
    }
    seen.rows().set(row);
  }
}
