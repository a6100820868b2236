package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Iterators;
import io.sparkcollectives.internal.util.JavaObjects;
import java.io.Serializable;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** Which rows of which groups a DataFrame of parameters has, and what is wrong with them. */
final class Census implements Serializable {
  private static final long serialVersionUID = 1;

  record Seen(BitSet rows, int width) implements Serializable {}

  private final String role;
  private final HashMap<String, Seen> groups = new HashMap<>();
  private @Nullable String problem;

  private Census(String role) {
    this.role = role;
  }

  /** Runs a job. A problem comes back as text, because Spark would retry an exception. */
  static Map<String, Seen> of(Parameters parameters) {
    String role = parameters.role();
    Parameters.Reader reader = parameters.reader();
    Census all = new Census(role);
    for (byte[] bytes :
        parameters
            .rows()
            .mapPartitions(rows -> Iterators.of(JavaObjects.write(take(role, reader, rows))))
            .collect()) {
      Census part = JavaObjects.read(bytes, Census.class);
      require(part.problem == null, "%s", part.problem);
      part.groups.forEach(
          (group, seen) -> seen.rows().stream().forEach(row -> all.add(group, row, seen.width())));
    }
    return all.groups;
  }

  private static Census take(String role, Parameters.Reader reader, Iterator<InternalRow> rows) {
    Census census = new Census(role);
    while (census.problem == null && rows.hasNext()) {
      InternalRow row = rows.next();
      try {
        Parameters.Entry entry = reader.read(row);
        census.add(entry.group(), entry.row(), entry.values().length());
      } catch (IllegalArgumentException e) {
        census.problem = e.getMessage();
      }
    }
    return census;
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
