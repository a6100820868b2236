package io.sparkcollectives.examples.input;

import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.StatCounter;

/** A job's input: {@code count} checked and cached rows of {@code width} features. */
public record SampleSet(JavaRDD<Sample> rows, long count, int width) {
  /** Reads and caches all rows. Throws the first {@link BadInputException} in their order. */
  public static SampleSet load(JavaRDD<Sample> unchecked) {
    JavaRDD<Object> cached =
        unchecked.mapPartitions(SampleSet::untilError).persist(StorageLevel.MEMORY_AND_DISK());
    List<Object> errors = cached.filter(item -> item instanceof String).collect();
    if (!errors.isEmpty()) {
      throw new BadInputException("%s", errors.get(0));
    }
    JavaRDD<Sample> rows = cached.map(item -> (Sample) item);
    StatCounter widths = rows.mapToDouble(Sample::width).stats();
    if (widths.count() == 0) {
      throw new BadInputException("The input has no rows of data.");
    }
    int width = (int) widths.max();
    List<Sample> tooShort =
        rows.filter(row -> row.indices() == null && row.width() < width).take(1);
    if (!tooShort.isEmpty()) {
      throw new BadInputException(
          "The input has vectors of %d and of %d values; expected one length.",
          tooShort.get(0).width(), width);
    }
    return new SampleSet(rows, widths.count(), width);
  }

  /** A bad row ends its partition with the error's message: Spark would retry an exception. */
  private static Iterator<Object> untilError(Iterator<Sample> rows) {
    return Stream.iterate(
            nextOrError(rows),
            Optional::isPresent,
            last -> last.get() instanceof Sample ? nextOrError(rows) : Optional.empty())
        .map(Optional::get)
        .iterator();
  }

  private static Optional<Object> nextOrError(Iterator<Sample> rows) {
    try {
      return rows.hasNext() ? Optional.of(rows.next()) : Optional.empty();
    } catch (BadInputException e) {
      return Optional.of(String.valueOf(e.getMessage()));
    }
  }

  /** Returns the columns label and features, as MLlib takes them. */
  public Dataset<Row> frame(SparkSession spark) {
    int size = width; // The closure must not capture this record, which is not serializable.
    return spark.createDataFrame(
        rows.map(row -> RowFactory.create(row.label(), row.toVector(size))),
        new StructType().add("label", "double").add("features", SQLDataTypes.VectorType()));
  }
}
