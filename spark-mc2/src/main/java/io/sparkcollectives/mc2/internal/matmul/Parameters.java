package io.sparkcollectives.mc2.internal.matmul;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.internal.frame.WeightGroups;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/** The grouped matmul's weights or its biases. A bias counts as a matrix of one row. */
abstract sealed class Parameters permits TableParameters, ArrayParameters {
  /** The parameters as one query reads them. */
  interface Snapshot {
    ParameterSummary summary();

    List<WeightBroadcasts.Page> broadcast(WeightGroups groups, ElementType type);

    /** Returns the pages as an RDD, for a gang; empty if they have been broadcast already. */
    default Optional<JavaRDD<byte[]>> toShuffle(WeightGroups groups, ElementType type) {
      return Optional.empty();
    }
  }

  final ElementType valueType;

  /** Whether the parameters name their groups. If not, there is only one group. */
  final boolean keyed;

  /** The table that a query must read for the parameters; null for arrays. */
  final @Nullable Dataset<Row> table;

  Parameters(ElementType valueType, boolean keyed, @Nullable Dataset<Row> table) {
    this.valueType = valueType;
    this.keyed = keyed;
    this.table = table;
  }

  /** {@code role} is "weights" or "biases", and {@code given} is a DataFrame or parameters. */
  static Parameters of(String role, Object given) {
    return given instanceof Parameters arrays
        ? arrays
        : TableParameters.of(role, (Dataset<?>) given);
  }

  /** Summarizes the parameters as they are now. This may run a job. */
  abstract ParameterSummary summary();

  /** Takes the parameters' table, if any, from the query's tables. This may run a job. */
  abstract Snapshot snapshot(SparkSession session, Iterator<PlanOperator.Table> tables);
}
