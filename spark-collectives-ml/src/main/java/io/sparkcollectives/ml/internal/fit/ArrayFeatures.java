package io.sparkcollectives.ml.internal.fit;

import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.Params;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Features in an array column. Our estimators train on them, but MLlib's models take vectors. */
public final class ArrayFeatures {
  private static final Logger LOG = LoggerFactory.getLogger("io.sparkcollectives.ml");

  private ArrayFeatures() {}

  /** MLlib's refusal of an array column. */
  private static final class NeedsVectors extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    NeedsVectors(String column) {
      super(
          "Column '"
              + column
              + "' holds arrays, but the model's transform is MLlib's and needs vectors."
              + " Convert the column with array_to_vector, from pyspark.ml.functions or org.apache.spark.ml.functions.");
    }
  }

  /**
   * MLlib's check of a schema, with the remedy if it refuses arrays. Pipelines and validators make
   * this check, and go on to apply the model to the same column.
   */
  public static StructType transformSchema(
      Params estimator, StructType schema, UnaryOperator<StructType> mllib) {
    String column = column(estimator);
    try {
      return mllib.apply(schema);
    } catch (IllegalArgumentException refusal) {
      if (Stream.of(schema.fields()).noneMatch(field -> isArray(field, column))) {
        throw refusal;
      }
      // With vectors there, this throws for whatever else is wrong.
      var unused =
          mllib.apply(
              new StructType(
                  Stream.of(schema.fields())
                      .map(
                          field ->
                              isArray(field, column)
                                  ? DataTypes.createStructField(
                                      field.name(), SQLDataTypes.VectorType(), true)
                                  : field)
                      .toArray(StructField[]::new)));
      throw new NeedsVectors(column);
    }
  }

  /** The rows as the estimator's model can take them. It checks their schema. */
  public static Dataset<?> asVectors(Estimator<?> estimator, Dataset<?> data) {
    try {
      estimator.transformSchema(data.schema());
      return data;
    } catch (NeedsVectors arrays) {
      String name = column(estimator);
      Fit.vectors(data, name);
      LOG.warn("{} is trained on arrays. {}", estimator.uid(), arrays.getMessage());
      return data.withColumn(
          name,
          org.apache.spark.ml.functions.array_to_vector(data.col(name).cast("array<double>")));
    }
  }

  private static boolean isArray(StructField field, String name) {
    return field.name().equalsIgnoreCase(name) && field.dataType() instanceof ArrayType;
  }

  private static String column(Params estimator) {
    Param<Object> param =
        estimator.getParam(estimator.hasParam("featuresCol") ? "featuresCol" : "inputCol");
    return (String) estimator.getOrDefault(param);
  }
}
