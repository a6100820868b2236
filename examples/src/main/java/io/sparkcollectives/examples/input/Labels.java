package io.sparkcollectives.examples.input;

import io.sparkcollectives.examples.input.InputOptions.LabelType;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Reads the label column as a number, a class or a key. */
final class Labels {
  private static final int MAX_CLASSES_SHOWN = 6;

  private Labels() {}

  /** A class stays in the sample's key until {@link #toZeroAndOne} has seen all classes. */
  static Sample sample(
      InputOptions options,
      String cell,
      DecimalMark mark,
      int @Nullable [] indices,
      double[] values) {
    String column = options.labelColumn();
    boolean isText = options.labelType == LabelType.CLASS || options.labelType == LabelType.KEY;
    if (isText && (cell.isEmpty() || cell.contains(TextFile.UNDECODABLE))) {
      throw BadInputException.inCell(
          column, cell, options.labelType == LabelType.KEY ? "a key" : "a class");
    }
    return switch (options.labelType) {
      case UNUSED -> new Sample(0, "", indices, values);
      case NUMBER -> new Sample(mark.parse(cell, column), "", indices, values);
      case CLASS -> new Sample(0, className(cell, mark, column), indices, values);
      case KEY -> new Sample(0, cell, indices, values);
    };
  }

  /** Gives all spellings of a number one name, so that 1, +1.0 and true are the same class. */
  private static String className(String cell, DecimalMark mark, String column) {
    if (cell.matches("(?i)true|false|yes|no")) {
      return cell.matches("(?i)true|yes") ? "1" : "0";
    }
    return DecimalMark.isNumber(cell)
        ? BigDecimal.valueOf(mark.parse(cell, column)).stripTrailingZeros().toPlainString()
        : cell;
  }

  /** Of the two classes, the larger number or the later text gets the label 1. */
  static SampleSet toZeroAndOne(SampleSet samples, String column, Consumer<String> notes) {
    List<String> classes =
        new ArrayList<>(samples.rows().map(Sample::key).distinct().takeOrdered(MAX_CLASSES_SHOWN));
    long numbers = classes.stream().filter(DecimalMark::isNumber).count();
    if (classes.size() != 2 || numbers == 1) {
      String more = classes.size() == MAX_CLASSES_SHOWN ? " and perhaps more" : "";
      throw new BadInputException(
          "Column '%s' holds %s; expected two classes, as two numbers or two texts.",
          column, classes.size() == 1 ? "only " + classes : classes + more);
    }
    if (numbers == 2) {
      classes.sort(Comparator.comparingDouble(Double::parseDouble));
    }
    String positive = classes.get(1);
    if (!positive.equals("1")) {
      notes.accept("Class 1 is '" + positive + "', and class 0 is '" + classes.get(0) + "'.");
    }
    var rows = samples.rows().map(row -> row.withLabel(row.key().equals(positive) ? 1 : 0));
    return new SampleSet(rows, samples.count(), samples.width());
  }
}
