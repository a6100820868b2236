package io.sparkcollectives.examples.input;

import io.sparkcollectives.examples.input.InputOptions.LabelType;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A table in a text file. The columns of folders such as {@code year=2020} follow its own. */
final class CsvFormat implements TextFormat {
  private final TextFile file;
  private final CsvDialect dialect;
  private final CsvRow header;
  private final List<String> names;
  private final ColumnSelection columns;
  private final DecimalMark mark;

  /** {@code head} has the file's first lines, not all of them blank. */
  CsvFormat(TextFile file, List<String> head) {
    this.file = file;
    this.dialect = CsvDialect.detect(file, head);
    List<CsvRow> rows = dialect.headRows(head, false);
    if (rows.isEmpty()) {
      throw file.error("its first lines have only empty cells; expected a table");
    }
    this.header = CsvHeader.find(file, rows);
    Stream<String> partitionNames =
        file.partitionColumns().keySet().stream()
            .filter(name -> header.cells().stream().noneMatch(name::equalsIgnoreCase));
    this.names = Stream.concat(header.cells().stream(), partitionNames).toList();
    this.columns =
        file.atLine(
            Math.max(1, header.line()), () -> ColumnSelection.of(names, Set.of(), file.options()));
    Stream<String> values =
        rows.stream()
            .filter(row -> row.line() > header.line())
            .flatMap(
                row -> IntStream.of(columns.features()).mapToObj(i -> CsvRow.strip(row.cell(i))));
    DecimalMark otherwise = dialect.delimiter() == ',' ? DecimalMark.POINT : DecimalMark.UNKNOWN;
    this.mark = DecimalMark.detect(file.options(), values, otherwise);
  }

  @Override
  public Stream<Sample> samples(Stream<String> lines) {
    return dialect
        .rows(lines, Math.max(0, header.line() - 1), true)
        .filter(this::isData)
        .map(row -> file.atLine(row.line(), () -> sample(row)));
  }

  private boolean isData(CsvRow row) {
    List<String> cells = row.stripped();
    // Files that were joined repeat their header. A lone cell that equals it may well be a key.
    boolean repeatsHeader = header.line() > 0 && cells.size() > 1 && cells.equals(header.cells());
    return row.line() != header.line()
        && !repeatsHeader
        && !cells.stream().allMatch(String::isEmpty);
  }

  private Sample sample(CsvRow row) {
    if (row.cells().size() > header.cells().size()) {
      String model = header.line() > 0 ? "the header on line " + header.line() : "the first row";
      throw new BadInputException(
          "it has %d cells; expected %d, as in %s",
          row.cells().size(), header.cells().size(), model);
    }
    double[] values = IntStream.of(columns.features()).mapToDouble(i -> feature(row, i)).toArray();
    String cell = cell(row, columns.label());
    String label = file.options().labelType == LabelType.KEY ? cell : CsvRow.strip(cell);
    return Labels.sample(file.options(), label, markOf(columns.label()), null, values);
  }

  private double feature(CsvRow row, int column) {
    String cell = CsvRow.strip(cell(row, column));
    if (cell.equalsIgnoreCase("true") || cell.equalsIgnoreCase("false")) {
      return Boolean.parseBoolean(cell) ? 1 : 0;
    }
    try {
      return markOf(column).parse(cell, names.get(column));
    } catch (BadInputException e) {
      throw DecimalMark.isNumber(cell)
          ? e
          : BadInputException.inCell(
              names.get(column), cell, "a number, or the column in --ignore");
    }
  }

  private String cell(CsvRow row, int column) {
    return column < header.cells().size()
        ? row.cell(column)
        : file.partitionColumns().getOrDefault(names.get(column), "");
  }

  /** Spark names its folders with a decimal point, whatever mark the files have. */
  private DecimalMark markOf(int column) {
    return column < header.cells().size() ? mark : DecimalMark.POINT;
  }

  @Override
  public List<String> featureNames() {
    return IntStream.of(columns.features())
        .mapToObj(i -> names.get(i).toLowerCase(Locale.ROOT))
        .toList();
  }
}
