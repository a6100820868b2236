package io.sparkcollectives.examples.input;

import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Numbers as one file writes them: with a decimal point, a decimal comma, or nothing that tells.
 */
enum Numbers {
  POINT('.', ','),
  COMMA(',', '.'),
  UNKNOWN('.', ',');

  private final char decimal;
  private final Pattern plain;
  private final Pattern grouped;

  Numbers(char decimal, char thousands) {
    this.decimal = decimal;
    this.plain =
        Pattern.compile("[+-]?(\\d+[" + decimal + "]?\\d*|[" + decimal + "]\\d+)([eE][+-]?\\d+)?");
    this.grouped =
        Pattern.compile(
            "[+-]?[1-9]\\d{0,2}(["
                + thousands
                + " '\u2019\u00a0\u202f]\\d{3})+(["
                + decimal
                + "]\\d*)?");
  }

  /** The first cell that can be read in only one way decides, unless the user has. */
  static Numbers of(String given, Stream<String> cells, Numbers otherwise) {
    if (!given.isEmpty()) {
      return given.equals(",") ? COMMA : POINT;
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
    return !Double.isNaN(read(cell));
  }

  private double read(String given) {
    String cell = given.replace('\u2212', '-');
    if (plain.matcher(cell).matches()) {
      return Double.parseDouble(cell.replace(decimal, '.'));
    }
    return grouped.matcher(cell).matches()
        ? Double.parseDouble(cell.replaceAll("[^-\\d" + decimal + "]", "").replace(decimal, '.'))
        : Double.NaN;
  }

  double parse(String cell, String column) {
    double value = read(cell);
    if (this == UNKNOWN && (cell.contains(",") || cell.contains("."))) {
      double other = COMMA.read(cell);
      if (!Double.isNaN(value) && !Double.isNaN(other) && value != other) {
        throw new IllegalArgumentException(
            "column '"
                + column
                + "' holds '"
                + cell
                + "', which may be "
                + value
                + " or "
                + other
                + "; expected --decimal '.' or --decimal ','");
      }
      value = Double.isNaN(value) ? other : value;
    }
    if (!Double.isFinite(value)) {
      throw new IllegalArgumentException(
          "column '"
              + column
              + "' "
              + (cell.isEmpty() ? "is empty" : "holds '" + cell + "'")
              + "; expected a number"
              + (isNumber(cell) && Double.isNaN(value)
                  ? " with the decimal mark '" + decimal + "', as in the rest of the file"
                  : ""));
    }
    return value;
  }
}
