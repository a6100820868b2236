package io.sparkcollectives.examples;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * A softmax classifier, trained by gradient descent. Every rank keeps its own copy of the weights,
 * and the copies stay equal because allReduce gives all ranks the same gradient.
 */
record Softmax(double[] weights, double[] losses, long nanosPerIteration) implements Serializable {
  static final int ITERATIONS = 300;
  private static final double STEP = 2;

  /** The weights of one class: one for each pixel, and then a bias. */
  private static final int WIDTH = Digits.PIXELS + 1;

  private static final int SIZE = Digits.CLASSES * WIDTH;

  private record Digit(int label, double[] pixels) {}

  static Softmax train(Dataset<Row> digits) {
    return Collectives.on(digits).ranks(Digits.RANKS).run(Softmax::descend);
  }

  private static Softmax descend(Communicator comm, Iterable<Row> rows) {
    List<Digit> digits = new ArrayList<>();
    rows.forEach(row -> digits.add(new Digit(row.getInt(1), pixels(row))));
    long count = comm.sum((long) digits.size());
    Softmax model = new Softmax(new double[SIZE], new double[ITERATIONS], 0);
    long started = System.nanoTime();
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
      double[] gradientAndLoss = new double[SIZE + 1];
      digits.forEach(digit -> model.addGradient(digit, gradientAndLoss));
      comm.allReduce(Tensor.of(gradientAndLoss), ReduceOp.SUM);
      Arrays.setAll(model.weights, i -> model.weights[i] - STEP * gradientAndLoss[i] / count);
      model.losses[iteration] = gradientAndLoss[SIZE] / count;
    }
    return new Softmax(model.weights, model.losses, (System.nanoTime() - started) / ITERATIONS);
  }

  private void addGradient(Digit digit, double[] gradientAndLoss) {
    double[] scores = scores(digit.pixels());
    double top = Arrays.stream(scores).max().orElseThrow();
    double logSum = top + Math.log(Arrays.stream(scores).map(score -> Math.exp(score - top)).sum());
    gradientAndLoss[SIZE] += logSum - scores[digit.label()];
    for (int c = 0; c < Digits.CLASSES; c++) {
      double error = Math.exp(scores[c] - logSum) - (c == digit.label() ? 1 : 0);
      for (int i = 0; i < Digits.PIXELS; i++) {
        gradientAndLoss[c * WIDTH + i] += error * digit.pixels()[i];
      }
      gradientAndLoss[c * WIDTH + Digits.PIXELS] += error;
    }
  }

  double[] scores(double[] pixels) {
    double[] scores = new double[Digits.CLASSES];
    for (int c = 0; c < Digits.CLASSES; c++) {
      scores[c] = weights[c * WIDTH + Digits.PIXELS];
      for (int i = 0; i < Digits.PIXELS; i++) {
        scores[c] += weights[c * WIDTH + i] * pixels[i];
      }
    }
    return scores;
  }

  static double[] pixels(Row row) {
    return row.<Float>getList(2).stream().mapToDouble(Float::doubleValue).toArray();
  }
}
