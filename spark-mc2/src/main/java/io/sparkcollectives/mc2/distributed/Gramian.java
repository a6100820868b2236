package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.frame.GramianOperator;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import java.io.Serializable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * XᵀX or the covariance of a vector column of length n, as the n rows (row, values) in order. Each
 * rank holds n / ranks of them on its heap, and nothing passes through the driver. No rows give no
 * rows.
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

  /** By default one for each partition of the rows, up to the cluster's slots. */
  public Gramian ranks(int ranks) {
    return new Gramian(column, request.withRanks(ranks), type, centred);
  }

  /** FLOAT64 by default, which gives doubles. Any other sums in float32 and gives floats. */
  public Gramian elementType(ElementType precision) {
    return new Gramian(column, request, Operands.checkFloating(precision, "elementType"), centred);
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public Gramian option(String name, String value) {
    return new Gramian(column, request.withOption(name, value), type, centred);
  }

  /** The result is lazy. */
  public Dataset<Row> transform(Dataset<?> rows) {
    return GramianOperator.transform(Checks.present(rows, "rows"), column, request, type, centred);
  }
}
