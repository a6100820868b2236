package io.sparkcollectives.examples.input;

import io.sparkcollectives.internal.util.Generator;
import java.io.BufferedReader;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A table in a text file. The columns that its folders give follow its own. */
final class Csv implements TextFormat {
  private final Wanted wanted;
  private final CsvDialect dialect;
  private final CsvHeader header;
  private final List<String> names;
  private final List<String> fromFolders;
  private final Wanted.Columns columns;
  private final Numbers numbers;

  /** {@code head} has the file's first lines, not all of them blank. */
  Csv(TextFile file, List<String> head, Wanted wanted) {
    this.wanted = wanted;
    this.dialect = CsvDialect.of(file.name(), head, wanted);
    List<CsvRows.Row> rows = dialect.rows(head, false);
    if (rows.isEmpty()) {
      throw new IllegalArgumentException("its first lines have only empty cells; expected a table");
    }
    this.header = CsvHeader.of(rows, wanted);
    List<String> folders =
        file.folders().keySet().stream()
            .filter(name -> header.names().stream().noneMatch(name::equalsIgnoreCase))
            .toList();
    this.names = Stream.concat(header.names().stream(), folders.stream()).toList();
    this.fromFolders = folders.stream().map(file.folders()::get).toList();
    try {
      this.columns = wanted.select(names, Set.of());
    } catch (IllegalArgumentException e) {
      throw new TextFile.BadLine(Math.max(1, header.line()), e.getMessage());
    }
    Stream<String> values =
        rows.stream()
            .filter(row -> row.line() > header.line())
            .flatMap(
                row ->
                    IntStream.of(columns.features())
                        .filter(i -> i < row.cells().size())
                        .mapToObj(i -> stripped(row.cells().get(i))));
    this.numbers =
        Numbers.of(
            wanted.text().decimal(),
            values,
            dialect.delimiter() == ',' ? Numbers.POINT : Numbers.UNKNOWN);
  }

  static String stripped(String cell) {
    return cell.replace('\u00a0', ' ').strip();
  }

  @Override
  public Generator<Sample> samples(BufferedReader text) {
    long titles = Math.max(0, header.line() - 1);
    CsvRows rows = dialect.rows(text.lines().skip(titles), titles);
    return () -> {
      for (CsvRows.Row row = rows.next(); row != null; row = rows.next()) {
        List<String> cells = row.cells().stream().map(Csv::stripped).toList();
        // Files that were joined repeat their header. A lone cell may well be a key.
        boolean isHeader =
            header.line() > 0
                && (row.line() == header.line()
                    || (cells.size() > 1 && cells.equals(header.names())));
        if (!isHeader && !cells.stream().allMatch(String::isEmpty)) {
          try {
            return read(row.cells());
          } catch (IllegalArgumentException e) {
            throw new TextFile.BadLine(row.line(), e.getMessage());
          }
        }
      }
      return null;
    };
  }

  private Sample read(List<String> cells) {
    int own = header.names().size();
    if (cells.size() > own) {
      throw new IllegalArgumentException(
          "it has "
              + cells.size()
              + " cells; expected "
              + own
              + (header.line() > 0
                  ? ", as in the header on line " + header.line()
                  : ", as in the first row"));
    }
    IntFunction<String> cell =
        i -> i >= own ? fromFolders.get(i - own) : 0 <= i && i < cells.size() ? cells.get(i) : "";
    IntFunction<Numbers> marks = i -> i >= own ? Numbers.POINT : numbers;
    double[] values =
        IntStream.of(columns.features())
            .mapToDouble(i -> feature(stripped(cell.apply(i)), marks.apply(i), names.get(i)))
            .toArray();
    String named = cell.apply(columns.named());
    return wanted.sample(
        wanted.role() == Wanted.Role.KEY ? named : stripped(named),
        marks.apply(columns.named()),
        null,
        values);
  }

  private static double feature(String cell, Numbers marks, String column) {
    if (cell.equalsIgnoreCase("true") || cell.equalsIgnoreCase("false")) {
      return Boolean.parseBoolean(cell) ? 1 : 0;
    }
    try {
      return marks.parse(cell, column);
    } catch (IllegalArgumentException e) {
      throw Numbers.isNumber(cell)
          ? e
          : new IllegalArgumentException(e.getMessage() + ", or the column in --ignore", e);
    }
  }

  @Override
  public List<String> features() {
    return IntStream.of(columns.features())
        .mapToObj(i -> names.get(i).toLowerCase(Locale.ROOT))
        .toList();
  }
}
