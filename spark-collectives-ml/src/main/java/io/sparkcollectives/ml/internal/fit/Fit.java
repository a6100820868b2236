package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.ml.internal.rows.Input;
import io.sparkcollectives.ml.internal.solve.Solver;
import java.io.Serializable;
import java.util.function.BiFunction;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.shared.HasWeightCol;
import org.apache.spark.sql.Dataset;

/**
 * One estimator's training on one dataset.
 *
 * @param input what it reads. Fits with the same input can share a gang.
 * @param model makes MLlib's model of the solver's result, with a summary of the given rows
 */
record Fit(Input input, Solver solver, BiFunction<Serializable, Dataset<?>, Model<?>> model) {
  static VectorColumn vectors(Dataset<?> data, String name) {
    return VectorColumn.of(
        name, Frames.typeOf(data, Frames.column(data, name, "The column of features")));
  }

  /** Empty if all rows weigh 1. */
  static String weightOf(HasWeightCol estimator) {
    return estimator.isDefined(estimator.weightCol()) ? estimator.getWeightCol() : "";
  }

  /** Gives the model the estimator's params, and makes that its parent. */
  static <M extends Model<M>> M adopted(Estimator<M> estimator, M model) {
    return estimator.copyValues(model, ParamMap.empty()).setParent(estimator);
  }
}
