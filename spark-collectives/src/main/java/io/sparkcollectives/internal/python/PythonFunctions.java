package io.sparkcollectives.internal.python;

import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.spark.plan.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.spark.plan.TableFunction;
import io.sparkcollectives.internal.util.Unchecked;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.MetadataBuilder;

/** The table functions that the Python package builds a gang from. They are of no use in SQL. */
public final class PythonFunctions implements Extension {
  @Override
  public List<TableFunction> functions() {
    return List.of(
        new TableFunction(
            "python_gang_input",
            List.of("df", "label"),
            List.of("ranks", "options", "by"),
            PythonFunctions::input),
        new TableFunction(
            "python_gang_output",
            List.of("df", "label"),
            List.of("ranks", "options", "follower"),
            given ->
                PythonGang.output(
                    given.table("df"), name(given), given.request(), given.text("follower"))),
        new TableFunction(
            "python_gang_log",
            List.of("follower", "first"),
            List.of("wait", "job_has_ended"),
            PythonFunctions::log));
  }

  private static String name(Arguments given) {
    return given.text("label").orElseThrow();
  }

  private static Dataset<Row> input(Arguments given) {
    Dataset<Row> rows = given.table("df");
    GangRequest request = given.request();
    List<?> keys = given.get("by", List.class, "an array of names").orElse(List.of());
    if (!keys.isEmpty()) {
      PlanOperator.refuseStream(rows, name(given));
      rows = Placement.byKey(rows, keys.stream().map(String::valueOf).toList(), request.ranks());
    }
    return PythonGang.input(rows, name(given), request);
  }

  /**
   * The lines are in the schema, so that reading them takes no slot and leaves no query in the UI.
   */
  private static Dataset<Row> log(Arguments given) {
    Follower follower = Follower.of(given.text("follower").orElseThrow());
    given.get("job_has_ended", Boolean.class, "a boolean").ifPresent(follower::close);
    boolean waits = given.get("wait", Boolean.class, "a boolean").orElse(false);
    Follower.Lines next =
        Unchecked.call(() -> follower.from(given.number("first").orElseThrow(), waits));
    MetadataBuilder metadata =
        new MetadataBuilder()
            .putStringArray("lines", next.lines().toArray(String[]::new))
            .putLong("end", next.end());
    return given.session().range(0).select(functions.col("id").as("log", metadata.build()));
  }
}
