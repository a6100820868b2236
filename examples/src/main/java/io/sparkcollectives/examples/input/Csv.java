package io.sparkcollectives.examples.input;

import com.univocity.parsers.csv.CsvParser;
import com.univocity.parsers.csv.CsvParserSettings;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A table with a header and one row on each line. Titles above it and blank rows are passed over.
 */
final class Csv implements TextFormat {
  /** The comma is last, because the others' files may have decimal commas. */
  private static final String DELIMITERS = "\t;|,";

  private static final int MAX_COLUMNS = 1 << 20;

  private final Wanted wanted;
  private final CsvParser parser;
  private final int headerLine;
  private final List<String> names;
  private final Wanted.Columns columns;
  private final Numbers numbers;

  /** {@code head} has the file's first lines, not all of them blank. */
  Csv(List<String> head, Wanted wanted) {
    this.wanted = wanted;
    char delimiter = delimiter(head);
    this.parser = parser(delimiter);
    List<List<String>> rows = head.stream().map(this::cells).toList();
    this.headerLine = header(rows, wanted) + 1;
    this.names = rows.get(headerLine - 1);
    try {
      if (names.stream().allMatch(name -> name.isEmpty() || Numbers.isNumber(name))
          && Wanted.find(names, wanted.column()) < 0) {
        throw new IllegalArgumentException(
            "it holds only numbers; expected a header with the columns' names");
      }
      this.columns = wanted.select(names);
    } catch (IllegalArgumentException e) {
      throw new TextFile.BadLine(headerLine, e);
    }
    Stream<String> values =
        rows.stream()
            .skip(headerLine)
            .flatMap(
                row ->
                    IntStream.of(columns.features())
                        .filter(i -> i < row.size())
                        .mapToObj(row::get));
    this.numbers =
        Numbers.of(wanted.decimal(), values, delimiter == ',' ? Numbers.POINT : Numbers.UNKNOWN);
  }

  /** The first that most lines have outside quotes. */
  private static char delimiter(List<String> head) {
    List<String> bare =
        head.stream()
            .filter(line -> !line.isBlank())
            .map(line -> line.replaceAll("\"[^\"]*\"", "").strip())
            .toList();
    List<String> last = bare.subList(bare.size() / 2, bare.size());
    return (char)
        DELIMITERS
            .chars()
            .filter(
                mark ->
                    2 * last.stream().filter(line -> line.indexOf(mark) >= 0).count() > last.size())
            .findFirst()
            .orElse(',');
  }

  private static CsvParser parser(char delimiter) {
    CsvParserSettings settings = new CsvParserSettings();
    settings.getFormat().setDelimiter(delimiter);
    settings.setCommentProcessingEnabled(false);
    settings.setMaxCharsPerColumn(-1);
    settings.setMaxColumns(MAX_COLUMNS);
    return new CsvParser(settings);
  }

  /**
   * The first row with the named column and more, or else the first that is about as full as the
   * data.
   */
  private static int header(List<List<String>> rows, Wanted wanted) {
    int[] filled =
        rows.stream()
            .mapToInt(row -> (int) row.stream().filter(cell -> !cell.isEmpty()).count())
            .toArray();
    int[] sorted = IntStream.of(filled).filter(count -> count > 0).sorted().toArray();
    int usual = sorted.length == 0 ? 0 : sorted[sorted.length / 2];
    int firstData =
        IntStream.range(0, rows.size())
            .filter(i -> isData(rows.get(i), usual))
            .findFirst()
            .orElse(rows.size());
    IntPredicate named =
        i ->
            filled[i] >= Math.min(2, usual)
                && rows.get(i).stream().anyMatch(wanted.column()::equalsIgnoreCase);
    // pandas leaves the name of its index empty.
    IntPredicate full = i -> rows.get(i).size() >= usual && filled[i] >= usual - 1;
    return IntStream.concat(
            IntStream.range(0, firstData).filter(named),
            IntStream.range(0, rows.size()).filter(full))
        .findFirst()
        .orElseThrow();
  }

  private static boolean isData(List<String> row, int usual) {
    return usual > 0 && row.stream().filter(Numbers::isNumber).count() >= usual;
  }

  /** Without the empty cells at the end. */
  private List<String> cells(String line) {
    String[] parsed = line.isBlank() ? null : parser.parseLine(line);
    List<String> cells = new ArrayList<>();
    for (int i = 0; parsed != null && i < parsed.length; i++) {
      cells.add(parsed[i] == null ? "" : parsed[i].replace('\u00a0', ' ').strip());
    }
    while (!cells.isEmpty() && cells.get(cells.size() - 1).isEmpty()) {
      cells.remove(cells.size() - 1);
    }
    return cells;
  }

  @Override
  public @Nullable Sample read(long number, String line) {
    List<String> cells = number <= headerLine ? List.of() : cells(line);
    if (cells.isEmpty() || cells.equals(names)) {
      return null;
    }
    if (line.chars().filter(c -> c == '"').count() % 2 == 1) {
      throw new IllegalArgumentException("a quote is not closed; expected each row on one line");
    }
    if (cells.size() > names.size()) {
      throw new IllegalArgumentException(
          "it has "
              + cells.size()
              + " cells; expected "
              + names.size()
              + ", as in the header on line "
              + headerLine);
    }
    IntFunction<String> cell = i -> 0 <= i && i < cells.size() ? cells.get(i) : "";
    double[] values =
        IntStream.of(columns.features())
            .mapToDouble(i -> feature(cell.apply(i), names.get(i)))
            .toArray();
    return wanted.sample(cell.apply(columns.named()), numbers, null, values);
  }

  private double feature(String cell, String column) {
    try {
      return numbers.parse(cell, column);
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
