package io.sparkcollectives.examples.input;

import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Finds the row that names a CSV file's columns, below any titles. */
final class CsvHeader {
  private CsvHeader() {}

  /** {@code head} has the first rows. Without a header, returns the names 1, 2, ... on line 0. */
  static CsvRow find(TextFile file, List<CsvRow> head) {
    List<List<String>> rows = head.stream().map(CsvRow::stripped).toList();
    if (Boolean.FALSE.equals(file.options().header)) {
      return new CsvRow(0, countFrom(1, rows.get(0).size()));
    }
    int at = position(rows, file.options().labelColumn());
    CsvRow header = new CsvRow(head.get(at).line(), rows.get(at));
    List<String> next = rows.get(Math.min(at + 1, rows.size() - 1));
    if (file.options().header == null && mayBeData(header.cells(), next)) {
      throw file.error(
          header.line(),
          "it looks like data, so the file has no header; expected --no-header, which numbers the columns from 1, or --header if these are their names");
    }
    return header;
  }

  /** Takes the first row above the data that names the label, or else the first full row. */
  private static int position(List<List<String>> rows, String label) {
    long[] filled =
        rows.stream().mapToLong(row -> row.stream().filter(c -> !c.isEmpty()).count()).toArray();
    long median = LongStream.of(filled).sorted().toArray()[filled.length / 2];
    IntStream aboveData =
        IntStream.range(0, rows.size())
            .takeWhile(i -> rows.get(i).stream().filter(DecimalMark::isNumber).count() < median);
    IntPredicate namesLabel =
        i ->
            filled[i] >= Math.min(2, median)
                && rows.get(i).stream().anyMatch(label::equalsIgnoreCase);
    // One cell may be empty, because pandas gives its index no name.
    IntPredicate isFull = i -> rows.get(i).size() >= median && filled[i] >= median - 1;
    return IntStream.concat(
            aboveData.filter(namesLabel), IntStream.range(0, rows.size()).filter(isFull))
        .findFirst()
        .orElseThrow();
  }

  /** Names may be data if they are numbers wherever the next row's cells are, and no series. */
  private static boolean mayBeData(List<String> names, List<String> next) {
    List<String> numbers = names.stream().filter(DecimalMark::isNumber).toList();
    boolean textAboveNumber =
        IntStream.range(0, Math.min(names.size(), next.size()))
            .filter(i -> DecimalMark.isNumber(next.get(i)))
            .anyMatch(i -> !names.get(i).isEmpty() && !DecimalMark.isNumber(names.get(i)));
    return !numbers.isEmpty() && !textAboveNumber && !isSeries(numbers);
  }

  /** Whether the numbers are years in a row, or pandas' default names 0, 1, 2 and so on. */
  private static boolean isSeries(List<String> numbers) {
    int first = numbers.get(0).matches("(19|20)\\d\\d") ? Integer.parseInt(numbers.get(0)) : 0;
    return numbers.size() >= (first == 0 ? 3 : 2)
        && numbers.equals(countFrom(first, numbers.size()));
  }

  private static List<String> countFrom(int first, int count) {
    return IntStream.range(first, first + count).mapToObj(Integer::toString).toList();
  }
}
