package io.sparkcollectives.examples.input;

import com.univocity.parsers.common.TextParsingException;
import com.univocity.parsers.csv.CsvParser;
import com.univocity.parsers.csv.CsvParserSettings;
import com.univocity.parsers.csv.UnescapedQuoteHandling;
import io.sparkcollectives.examples.input.InputOptions.LabelType;
import java.io.Reader;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.commons.io.input.SequenceReader;
import org.apache.commons.lang3.exception.ExceptionUtils;

/** Splits one file into rows and cells, with univocity. Quotes may hold line breaks. */
record CsvDialect(TextFile file, char delimiter, char escape) {
  private static final int MAX_COLUMNS = 1 << 20;

  /** The comma is last, because files with another delimiter may have decimal commas. */
  private static final List<Character> DELIMITERS = List.of('\t', ';', '|', ',');

  /** A last line that we add. If a cell swallows it, a quote is open, which univocity allows. */
  private static final String END = "\ufffe";

  /** {@code head} has the file's first lines, not all of them blank. */
  static CsvDialect detect(TextFile file, List<String> head) {
    InputOptions options = file.options();
    char delimiter = options.delimiter != null ? options.delimiter : detectDelimiter(file, head);
    if (options.escape != null) {
      return new CsvDialect(file, delimiter, options.escape);
    }
    // Spark writes a backslash where all others double the quote. The wrong escape seldom parses.
    boolean fromSpark = file.name().matches(".*/part-\\d{5}[^/]*");
    CsvDialect usual = new CsvDialect(file, delimiter, fromSpark ? '\\' : '"');
    CsvDialect other = new CsvDialect(file, delimiter, fromSpark ? '"' : '\\');
    return other.headRows(head, true).size() > usual.headRows(head, true).size() ? other : usual;
  }

  /** Takes the first delimiter that most lines have outside quotes, or else spaces or a comma. */
  private static char detectDelimiter(TextFile file, List<String> head) {
    String unquoted = String.join("\n", head).replaceAll("\"[^\"]*\"", "q");
    List<String> lines = unquoted.lines().map(String::strip).filter(l -> !l.isEmpty()).toList();
    // The first half may hold titles.
    List<String> data = lines.subList(lines.size() / 2, lines.size());
    for (char mark : DELIMITERS) {
      if (2 * data.stream().filter(line -> line.indexOf(mark) >= 0).count() > data.size()) {
        return mark;
      }
    }
    if (file.options().labelType == LabelType.KEY
        || !data.stream().allMatch(l -> l.contains(" "))) {
      return ',';
    } else if (data.stream().allMatch(DecimalMark::isNumber)) {
      String advice = "expected --delimiter ' ' for several, or --delimiter ',' for one";
      throw file.error("'" + data.get(0) + "' may be one number or several; " + advice);
    }
    return ' ';
  }

  /** Returns the rows of the file's first lines, up to the first that cannot be parsed. */
  List<CsvRow> headRows(List<String> head, boolean strict) {
    List<CsvRow> rows = new ArrayList<>();
    try {
      rows(head.stream(), 0, strict).forEachOrdered(rows::add);
    } catch (BadInputException ignored) {
      // The task that reads the whole file reports the bad row.
    }
    return rows;
  }

  /** Parses the lines after the first {@code skipped}. If strict, a stray quote is an error. */
  @SuppressWarnings("StreamToIterable") // The reader asks for only one iterator.
  Stream<CsvRow> rows(Stream<String> lines, long skipped, boolean strict) {
    CsvParserSettings settings = new CsvParserSettings();
    settings.getFormat().setDelimiter(delimiter);
    settings.getFormat().setQuoteEscape(escape);
    settings.getFormat().setLineSeparator("\n");
    settings.setCommentProcessingEnabled(false);
    settings.setSkipEmptyLines(false);
    settings.setReadInputOnSeparateThread(false);
    settings.setMaxCharsPerColumn(-1);
    settings.setMaxColumns(MAX_COLUMNS);
    settings.setUnescapedQuoteHandling(
        strict ? UnescapedQuoteHandling.RAISE_ERROR : UnescapedQuoteHandling.STOP_AT_DELIMITER);
    CsvParser parser = new CsvParser(settings);
    // univocity takes one kind of line end, and a file may mix several.
    Stream<Reader> text =
        Stream.concat(lines.skip(skipped), Stream.of(END)).map(l -> new StringReader(l + "\n"));
    parser.beginParsing(new SequenceReader(text::iterator));
    return Stream.iterate(next(parser, skipped), Optional::isPresent, row -> next(parser, skipped))
        .map(Optional::get)
        .filter(row -> !row.cells().isEmpty() && !row.cells().equals(List.of(END)))
        .peek(
            row -> {
              if (strict && row.cells().get(row.cells().size() - 1).contains(END)) {
                throw file.error(row.line(), "a quote is not closed");
              }
            });
  }

  private Optional<CsvRow> next(CsvParser parser, long skipped) {
    long line = skipped + parser.getContext().currentLine() + 1;
    try {
      return Optional.ofNullable(parser.parseNext()).map(cells -> new CsvRow(line, trim(cells)));
    } catch (TextParsingException e) {
      UncheckedIOException readFailure =
          ExceptionUtils.throwableOfType(e, UncheckedIOException.class);
      if (readFailure != null) {
        throw readFailure;
      }
      String problem =
          e.getColumnIndex() >= MAX_COLUMNS
              ? "it has too many cells; expected at most " + MAX_COLUMNS
              : "a quote is not closed, or one inside quotes is not escaped; expected --escape to say whether those are written \\\" or \"\"";
      throw file.error(line, problem);
    }
  }

  /** Drops the empty cells at a row's end, and those between columns that spaces align. */
  private List<String> trim(String[] parsed) {
    List<String> cells = new ArrayList<>();
    for (String cell : parsed) {
      if (cell != null || delimiter != ' ') {
        cells.add(cell == null ? "" : cell);
      }
    }
    while (!cells.isEmpty() && cells.get(cells.size() - 1).isEmpty()) {
      cells.remove(cells.size() - 1);
    }
    return cells;
  }
}
