package io.sparkcollectives.internal.python;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.internal.gang.CallDisplay;
import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import io.sparkcollectives.internal.util.Unchecked;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/**
 * The calls that only the Python package makes. A log, the progress or a failure is a few rows:
 * Spark Connect gets them as a local relation, which takes no slot, and a classic session as JSON,
 * which leaves no query in the SQL tab.
 */
public final class PythonFunctions implements Extension {
  private static final ObjectMapper JSON = new ObjectMapper();

  @Override
  public List<TableFunction> functions() {
    List<String> gang = List.of("df", "label");
    return List.of(
        new TableFunction(
            "python_gang_input", gang, List.of("ranks", "options", "by"), PythonGang::input),
        new TableFunction(
            "python_gang_output", gang, List.of("ranks", "options", "log"), PythonGang::output),
        new TableFunction(
            "python_gang_log",
            List.of("log", "first"),
            List.of("job_has_ended"),
            given -> table(given, lines(given), "number int, line string")),
        new TableFunction(
            "python_progress",
            List.of("tag"),
            List.of(),
            given -> table(given, progress(given), "line string, fraction double")),
        new TableFunction(
            "python_failure",
            List.of("error"),
            List.of("log"),
            given ->
                table(given, failure(given), "message string, traceback string, java string")));
  }

  @Override
  public Map<String, Function<Arguments, Object>> eagerCalls() {
    return Map.of(
        "python_gang_log",
        given -> json(lines(given)),
        "python_progress",
        given -> json(progress(given)),
        "python_failure",
        given -> json(failure(given)));
  }

  /** Waits for lines only in a classic session: an analysis would block the session's catalog. */
  private static List<List<?>> lines(Arguments given) {
    PythonRunLog log = PythonRunLog.of(given.text("log").orElseThrow());
    given.get("job_has_ended", Boolean.class, "a boolean").ifPresent(log::close);
    return Unchecked.call(() -> log.read(given.number("first").orElseThrow(), given.readable()));
  }

  private static List<List<?>> progress(Arguments given) {
    return CallDisplay.viewOf(given.text("tag").orElseThrow()).stream()
        .<List<?>>map(view -> List.of(view.line(), view.fraction()))
        .toList();
  }

  /** One row if {@code error}, an exception or else its message, is a gang's failure. */
  private static List<List<?>> failure(Arguments given) {
    Object error =
        given
            .text("log")
            .<Object>map(id -> PythonRunLog.of(id).failure)
            .orElse(given.values().get("error"));
    Optional<FailureReport> report =
        error instanceof Throwable thrown
            ? FailureReport.among(thrown)
            : FailureReport.quotedIn(String.valueOf(error));
    return report.stream().<List<?>>map(FailureReport::fields).toList();
  }

  private static Dataset<Row> table(Arguments given, List<List<?>> rows, String columns) {
    List<Row> all = rows.stream().map(row -> RowFactory.create(row.toArray())).toList();
    return given.session().createDataFrame(all, StructType.fromDDL(columns));
  }

  static String json(Object value) {
    return Unchecked.call(() -> JSON.writeValueAsString(value));
  }
}
