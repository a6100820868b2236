package io.sparkcollectives.examples.input;

import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The decimal mark of one file, and the parser of numbers that have it. */
enum DecimalMark {
  POINT('.', ','),
  COMMA(',', '.'),
  /** The file's first lines had no telling number, so a value such as 1,234 is refused. */
  UNKNOWN('.', ',');

  private final char mark;
  private final Pattern plain;
  private final Pattern grouped;

  DecimalMark(char mark, char thousands) {
    this.mark = mark;
    this.plain =
        Pattern.compile("[+-]?(\\d+[" + mark + "]?\\d*|[" + mark + "]\\d+)([eE][+-]?\\d+)?");
    String separator = "[" + thousands + " '\u2019\u00a0\u202f]";
    this.grouped =
        Pattern.compile("[+-]?[1-9]\\d{0,2}(" + separator + "\\d{3})+([" + mark + "]\\d*)?");
  }

  /** Takes the user's mark, or else that of the first cell that only one of the marks can read. */
  static DecimalMark detect(InputOptions options, Stream<String> cells, DecimalMark otherwise) {
    if (options.decimal != null) {
      return options.decimal == ',' ? COMMA : POINT;
    }
    return cells
        .filter(cell -> POINT.reads(cell) != COMMA.reads(cell))
        .map(cell -> POINT.reads(cell) ? POINT : COMMA)
        .findFirst()
        .orElse(otherwise);
  }

  static boolean isNumber(String cell) {
    return POINT.reads(cell) || COMMA.reads(cell);
  }

  private boolean reads(String cell) {
    return !Double.isNaN(valueOrNaN(cell));
  }

  private double valueOrNaN(String cell) {
    String text = cell.replace('\u2212', '-');
    if (plain.matcher(text).matches()) {
      return Double.parseDouble(text.replace(mark, '.'));
    }
    return grouped.matcher(text).matches()
        ? Double.parseDouble(text.replaceAll("[^-\\d" + mark + "]", "").replace(mark, '.'))
        : Double.NaN;
  }

  /** Returns the cell's finite value, or throws an error that names the column. */
  double parse(String cell, String column) {
    double value = valueOrNaN(cell);
    if (this == UNKNOWN && (cell.contains(",") || cell.contains("."))) {
      double withComma = COMMA.valueOrNaN(cell);
      if (!Double.isNaN(value) && !Double.isNaN(withComma) && value != withComma) {
        throw new BadInputException(
            "column '%s' holds '%s', which may be %s or %s; expected --decimal '.' or --decimal ','",
            column, cell, value, withComma);
      }
      value = Double.isNaN(value) ? withComma : value;
    }
    if (Double.isNaN(value) && isNumber(cell)) {
      throw BadInputException.inCell(
          column,
          cell,
          "a number with the decimal mark '" + mark + "', as in the rest of the file");
    } else if (!Double.isFinite(value)) {
      throw BadInputException.inCell(column, cell, "a number");
    }
    return value;
  }
}
