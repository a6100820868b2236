package io.sparkcollectives.ml.internal.als;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.ml.internal.rows.RowBlock;
import io.sparkcollectives.ml.internal.rows.RowRules;
import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import java.util.Arrays;
import java.util.Iterator;
import java.util.function.Consumer;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Reads (user, item, rating), as doubles, into rows whose two features are the ids and whose label
 * is the rating.
 */
record RatingReader(String userCol, String itemCol) implements RowRules {
  private static final int RATINGS_PER_BLOCK = 1 << 17;

  @Override
  public int read(Iterator<InternalRow> rows, TrainingColumns columns, Consumer<RowBlock> output) {
    if (!rows.hasNext()) {
      return -1;
    }
    double[] ids = new double[2 * RATINGS_PER_BLOCK];
    double[] ratings = new double[RATINGS_PER_BLOCK];
    while (rows.hasNext()) {
      int count = 0;
      for (; count < RATINGS_PER_BLOCK && rows.hasNext(); count++) {
        InternalRow row = rows.next();
        ids[2 * count] = id(row, 0, userCol);
        ids[2 * count + 1] = id(row, 1, itemCol);
        ratings[count] = row.getDouble(2);
        if (row.isNullAt(2) || !Float.isFinite((float) ratings[count])) {
          throw refusal(row, 2, columns.label(), "a finite rating that a float can hold");
        }
      }
      double[] weights = new double[count];
      Arrays.fill(weights, 1);
      output.accept(
          RowBlock.dense(2, Arrays.copyOf(ratings, count), weights, Arrays.copyOf(ids, 2 * count)));
    }
    return 2;
  }

  private static double id(InternalRow row, int ordinal, String column) {
    double id = row.getDouble(ordinal);
    if (row.isNullAt(ordinal) || id != (int) id) {
      throw refusal(row, ordinal, column, "an id: a whole number within the range of an int");
    }
    return id;
  }

  private static IllegalArgumentException refusal(
      InternalRow row, int ordinal, String column, String expected) {
    return Checks.badArgument(
        "The column '%s' holds %s; expected %s.",
        column, row.isNullAt(ordinal) ? "null" : row.getDouble(ordinal), expected);
  }
}
