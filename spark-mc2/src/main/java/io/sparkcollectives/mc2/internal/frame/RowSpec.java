package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator.NodeMetrics;
import io.sparkcollectives.mc2.Activation;
import java.io.Serializable;
import org.apache.spark.sql.types.StructType;

/**
 * Tells the {@link RowLoop} what to read from each row, and what to make of its result.
 *
 * @param read the position of the vector column, and then that of the group column
 * @param kept the positions of the columns that go into the output
 * @param linear whether y is a plain matrix product of x. If so, x and y are rounded to the type,
 *     and a sparse x can stay sparse
 * @param batchElements the most elements in one batch
 */
record RowSpec(
    StructType schema,
    int[] read,
    int[] kept,
    VectorColumn inputColumn,
    WeightGroups groups,
    ElementType type,
    boolean linear,
    Activation activation,
    int batchElements,
    NodeMetrics metrics)
    implements Serializable {}
