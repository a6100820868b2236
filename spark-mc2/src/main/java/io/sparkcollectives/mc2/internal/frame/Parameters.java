package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** An operator's weights or its biases. A bias counts as a matrix of one row. */
public sealed interface Parameters permits TableParameters, ArrayParameters {
  /** What they are in one query. */
  interface Snapshot {
    ParameterSummary summary();

    /** Empty if they are broadcast already, so that a gang's ranks can fetch their own pages. */
    Optional<JavaRDD<byte[]>> toShuffle(Groups groups, ElementType type);

    List<Broadcasts.Page> broadcast(Groups groups, ElementType type);
  }

  ElementType valueType();

  /** False if they are of one group, and do not name it. */
  boolean isKeyed();

  /** What a plan reads for them. */
  Optional<Dataset<Row>> table();

  /** As they are now. It may run a job. */
  ParameterSummary summary();

  /** Takes its table from the query's, if it has one. It may run a job. */
  Snapshot in(SparkSession session, Iterator<PlanOperator.Table> tables);
}
