package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.rows.Columns;
import io.sparkcollectives.ml.internal.rows.Input;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.io.Serializable;
import java.util.Locale;

/**
 * k-means, by Lloyd's iteration.
 *
 * @param rounds of k-means||; 0 starts from random rows
 */
public record KMeansSolver(int k, int rounds, long seed, Stopping stopping) implements Solver {
  /** {@code cost} is from before the last move. */
  public record Result(Columns columns, double[][] centres, double cost, int iterations)
      implements Serializable {}

  @Override
  public Result solve(Rows rows) {
    int most = (int) Math.min(k, rows.count());
    rows.reserve(4.0 * rows.lengthFor(most, "centres"), "Moving " + most + " centres");
    Seeding seeding = new Seeding(rows, most, seed);
    double[][] centres = rounds == 0 ? seeding.atRandom() : seeding.inParallel(rounds);
    boolean cosine = rows.input().use() == Input.Use.COSINE;
    Lloyd lloyd =
        new Lloyd(
            rows,
            rows.products(),
            own -> rows.comm().allReduce(Tensor.of(own), ReduceOp.SUM),
            cosine,
            centres);
    // Between unit vectors the cosine distance is half the squared one.
    double unit = cosine ? 0.5 : 1;
    double settled =
        cosine ? 2 * stopping.tolerance() : stopping.tolerance() * stopping.tolerance();
    int iterations = 0;
    for (boolean moving = true; moving && iterations < stopping.iterations(); ) {
      moving = lloyd.move() > settled;
      iterations++;
      rows.log(
          String.format(Locale.ROOT, "iteration %3d: cost %.8g", iterations, unit * lloyd.cost()));
    }
    return new Result(rows.columns(), centres, unit * lloyd.cost(), iterations);
  }
}
