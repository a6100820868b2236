package io.sparkcollectives.ml.internal.mllib;

import org.apache.spark.ml.param.shared.HasLabelCol;
import org.apache.spark.ml.param.shared.HasWeightCol;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;

/** Prepares the training set for MLlib's summaries. */
final class MllibSummaries {
  private MllibSummaries() {}

  /** {@code unset} is the name that MLlib gives this model's summary if there are no weights. */
  static String weightColumn(HasWeightCol model, String unset) {
    return model.isDefined(model.weightCol()) ? model.getWeightCol() : unset;
  }

  /** Casts the label and the weight to double, as MLlib's summaries expect. */
  static <M extends HasLabelCol & HasWeightCol> Dataset<?> withDoubles(Dataset<?> data, M model) {
    Dataset<?> cast = data;
    for (StructField field : data.schema().fields()) {
      String name = field.name();
      if ((name.equals(model.getLabelCol()) || name.equals(weightColumn(model, "")))
          && !field.dataType().equals(DataTypes.DoubleType)) {
        cast = cast.withColumn(name, cast.col(name).cast("double").as(name, field.metadata()));
      }
    }
    return cast;
  }
}
