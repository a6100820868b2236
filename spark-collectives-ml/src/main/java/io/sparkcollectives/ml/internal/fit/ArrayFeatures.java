package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Features in an array column. A gang can train on them, but MLlib's models need vectors. */
public final class ArrayFeatures {
  private ArrayFeatures() {}

  /** MLlib's refusal of an array column. */
  private static final class NeedsVectors extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    final String column;

    NeedsVectors(String column) {
      super(
          "Column '"
              + column
              + "' holds arrays, but the model's transform is MLlib's and needs vectors."
              + " Convert the column with array_to_vector, from pyspark.ml.functions or org.apache.spark.ml.functions.");
      this.column = column;
    }
  }

  /**
   * Runs MLlib's check of a schema, and adds the remedy if that refuses arrays. Pipelines and
   * validators call this check, and then apply the model to the same column.
   */
  public static StructType transformSchema(
      String column, StructType schema, UnaryOperator<StructType> mllib) {
    try {
      return mllib.apply(schema);
    } catch (IllegalArgumentException refusal) {
      if (Stream.of(schema.fields()).noneMatch(field -> isArray(field, column))) {
        throw refusal;
      }
      StructField[] withVectors = schema.fields().clone();
      for (int i = 0; i < withVectors.length; i++) {
        if (isArray(withVectors[i], column)) {
          withVectors[i] =
              DataTypes.createStructField(withVectors[i].name(), SQLDataTypes.VectorType(), true);
        }
      }
      // Any other fault of the schema is reported first.
      var unused = mllib.apply(new StructType(withVectors));
      throw new NeedsVectors(column);
    }
  }

  /** Checks the schema, and converts the features if the estimator's model refuses arrays. */
  static Dataset<?> asVectors(GangEstimator<?> estimator, Dataset<?> data) {
    try {
      estimator.transformSchema(data.schema());
      return data;
    } catch (NeedsVectors arrays) {
      String name = arrays.column;
      var unused = TrainingColumns.features(data, name); // Refuses arrays of anything but numbers.
      GangFits.LOG.warn("{} is trained on arrays. {}", estimator.uid(), arrays.getMessage());
      return data.withColumn(
          name,
          org.apache.spark.ml.functions.array_to_vector(data.col(name).cast("array<double>")));
    }
  }

  private static boolean isArray(StructField field, String name) {
    return field.name().equalsIgnoreCase(name) && field.dataType() instanceof ArrayType;
  }
}
