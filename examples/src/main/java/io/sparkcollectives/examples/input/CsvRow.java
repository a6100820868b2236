package io.sparkcollectives.examples.input;

import java.util.List;

/** The cells of one CSV row up to the last that is not empty, and the line on which it starts. */
record CsvRow(long line, List<String> cells) {
  /** A column that the row does not have is empty. */
  String cell(int column) {
    return 0 <= column && column < cells.size() ? cells.get(column) : "";
  }

  List<String> stripped() {
    return cells.stream().map(CsvRow::strip).toList();
  }

  /** Strips no-break spaces too, which spreadsheets write and {@link String#strip} keeps. */
  static String strip(String cell) {
    return cell.replace('\u00a0', ' ').strip();
  }
}
