package io.sparkcollectives.examples.jobs;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.examples.input.Sample;
import io.sparkcollectives.examples.input.Samples;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;

/**
 * Logistic regression with all iterations in one gang. Each needs one allGather of the weights and
 * one reduceScatter of the gradient, and the model never passes through the driver.
 *
 * @param penalty MLlib's regParam
 * @param goodEnough a loss at which to stop
 */
public record Logistic(int iterations, double penalty, double goodEnough) implements Serializable {
  private static final int BLOCK = 1 << 17;
  private static final double TOLERANCE = 1e-12;

  /** Some of the weights. The intercept follows the last feature's. */
  public record Block(int first, double[] weights) implements Serializable {}

  /** Lazy, and in order. */
  public JavaRDD<Block> fit(Samples samples, int ranks, Progress progress) {
    int width = samples.width();
    return Collectives.on(samples.rows())
        .ranks(ranks)
        .mapPartitions((comm, rows) -> descend(comm, Vectors.list(rows), width, progress));
  }

  private Iterator<Block> descend(
      Communicator comm, List<Sample> rows, int width, Progress progress) {
    LogisticLoss loss = new LogisticLoss(comm, rows, width, penalty);
    ShardedLbfgs search = new ShardedLbfgs(comm, loss, loss.start());
    double before = Double.POSITIVE_INFINITY;
    for (int iteration = 1;
        iteration <= iterations
            && search.value() > goodEnough
            && before - search.value() > TOLERANCE * search.value();
        iteration++) {
      before = search.value();
      if (search.step()) {
        progress.report(comm, "iteration %3d: loss %.8f", iteration, search.value());
      }
    }
    Tensor own = loss.unscaled(search.point());
    int size = (int) own.size();
    int first = loss.first();
    return IntStream.range(0, (size + BLOCK - 1) / BLOCK)
        .mapToObj(
            i ->
                new Block(
                    first + i * BLOCK,
                    own.slice(i * BLOCK, (int) Math.min(size, (i + 1L) * BLOCK)).toDoubleArray()))
        .iterator();
  }
}
