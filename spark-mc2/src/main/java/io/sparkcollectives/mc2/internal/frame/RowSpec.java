package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.mc2.Activation;
import java.io.Serializable;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * What the row loop finds in an operator's rows, and what it makes of their results.
 *
 * @param groupColumn null if all rows are of the first group
 * @param read where the vector stands, and then the group
 * @param lengthIs says in an error where the vector's length comes from; it may take the group
 * @param type the operator's precision
 * @param products whether y is a plain product. Then x and y are rounded to the type, and a sparse
 *     x can be left so
 * @param batchElements bounds a batch
 */
record RowSpec(
    StructType schema,
    int[] read,
    int[] kept,
    VectorColumn inputColumn,
    @Nullable GroupColumn groupColumn,
    Groups groups,
    String lengthIs,
    ElementType type,
    boolean products,
    Activation activation,
    int batchElements)
    implements Serializable {
  boolean hasSparseRows() {
    return products && inputColumn.mayBeSparse();
  }
}
