package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.gramian.GramianOperator;
import java.io.Serializable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * Computes XᵀX or the covariance of a vector column of length n, as the n rows (row, values) in
 * order. Each rank holds n / ranks of them on its heap, and nothing passes through the driver. An
 * empty input gives an empty result.
 */
public final class Gramian implements Serializable {
  private static final long serialVersionUID = 1;

  private final String column;
  private final GangRequest request;
  private final ElementType type;
  private final boolean centred;

  Gramian(String column, GangRequest request, ElementType type, boolean centred) {
    this.centred = centred;
    this.column = column;
    this.request = request;
    this.type = type;
  }

  /** Sets the gang's size; by default a rank for each input partition, up to the slots. */
  public Gramian ranks(int ranks) {
    return new Gramian(column, request.withRanks(ranks), type, centred);
  }

  /** Sets the precision. FLOAT64, the default, gives doubles; any other type sums in floats. */
  public Gramian elementType(ElementType precision) {
    return new Gramian(column, request, Operands.checkFloating(precision, "elementType"), centred);
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public Gramian option(String name, String value) {
    return new Gramian(column, request.withOption(name, value), type, centred);
  }

  /** Returns the matrix of these rows, as a lazy DataFrame. */
  public Dataset<Row> transform(Dataset<?> rows) {
    return GramianOperator.transform(Checks.present(rows, "rows"), column, request, type, centred);
  }
}
