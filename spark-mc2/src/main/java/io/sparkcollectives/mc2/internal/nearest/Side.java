package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.internal.rows.VectorColumn;
import java.io.Serializable;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * One of the two tables, as a query has pruned it.
 *
 * @param key where its vector stands
 * @param kept the columns that go into the result
 */
record Side(StructType schema, int key, VectorColumn vectors, List<Integer> kept)
    implements Serializable {
  /** The positions count over both tables, and this one's start at {@code first}. */
  static Side of(String name, StructType schema, int first, int key, int[] kept) {
    return new Side(
        schema,
        key - first,
        VectorColumn.of(name, schema.fields()[key - first].dataType()),
        IntStream.of(kept)
            .map(column -> column - first)
            .filter(column -> 0 <= column && column < schema.size())
            .boxed()
            .toList());
  }

  List<StructField> keptFields() {
    return kept.stream().map(column -> schema.fields()[column]).toList();
  }
}
