package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.internal.rows.VectorColumn;
import java.io.Serializable;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * The queries' or the items' table, after Spark has pruned its columns.
 *
 * @param key the position of the vector column
 * @param kept the positions of the columns that go into the result
 */
record JoinSide(StructType schema, int key, VectorColumn vectors, List<Integer> kept)
    implements Serializable {
  /** The given positions count over both tables, and this table starts at {@code first}. */
  static JoinSide of(String name, StructType schema, int first, int key, int[] kept) {
    VectorColumn vectors = VectorColumn.of(name, schema.fields()[key - first].dataType());
    IntStream own = IntStream.of(kept).map(i -> i - first).filter(i -> 0 <= i && i < schema.size());
    return new JoinSide(schema, key - first, vectors, own.boxed().toList());
  }

  List<StructField> keptFields() {
    return kept.stream().map(column -> schema.fields()[column]).toList();
  }
}
