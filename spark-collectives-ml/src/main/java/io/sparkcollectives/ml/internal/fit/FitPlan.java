package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import java.io.Serializable;
import java.util.function.BiFunction;
import org.apache.spark.ml.Model;
import org.apache.spark.sql.Dataset;

/**
 * How one estimator trains on one dataset.
 *
 * @param columns what the ranks read. Plans with equal columns can share a gang.
 * @param model turns the trainer's result into MLlib's model on the driver. It is also given the
 *     dataset with features as vectors, for the training summary.
 */
public record FitPlan<R extends Serializable, M extends Model<M>>(
    TrainingColumns columns, Trainer.Factory<R> trainer, BiFunction<R, Dataset<?>, M> model) {}
