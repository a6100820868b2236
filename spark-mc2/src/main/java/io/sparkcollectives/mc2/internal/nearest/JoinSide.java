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
 * @param conditions the positions of the two columns that {@link Conditions} describes, or none
 */
record JoinSide(
    StructType schema, int key, VectorColumn vectors, List<Integer> kept, List<Integer> conditions)
    implements Serializable {
  /**
   * The given positions count over both tables, and this table starts at {@code first}.
   *
   * @param read for each table the vector column, and then those of its conditions
   */
  static JoinSide of(String name, StructType schema, int first, int[] read, int[] kept) {
    List<Integer> inputs = own(read, first, schema);
    VectorColumn vectors = VectorColumn.of(name, schema.fields()[inputs.get(0)].dataType());
    return new JoinSide(
        schema, inputs.get(0), vectors, own(kept, first, schema), inputs.stream().skip(1).toList());
  }

  private static List<Integer> own(int[] positions, int first, StructType schema) {
    return IntStream.of(positions)
        .map(i -> i - first)
        .filter(i -> 0 <= i && i < schema.size())
        .boxed()
        .toList();
  }

  List<StructField> keptFields() {
    return kept.stream().map(column -> schema.fields()[column]).toList();
  }
}
