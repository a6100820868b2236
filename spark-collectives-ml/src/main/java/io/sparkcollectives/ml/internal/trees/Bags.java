package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.internal.gang.TaskStore;
import io.sparkcollectives.ml.internal.mllib.MllibDraws;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntSupplier;

/** Decides how often each row counts for each tree of a forest. */
interface Bags {
  /** Sets the block's copies. Each tree asks once for each block, and the trees ask in order. */
  void fill(TreeBlock block, int tree);

  /**
   * MLlib's own bags. It draws for all trees row by row, so they are made at once and stored.
   *
   * @param first the first tree that will ask
   */
  static Bags replayed(
      BinnedRows rows, TreeParams params, boolean bootstrap, int first, int trees) {
    Replay replay =
        new Replay(
            partition ->
                MllibDraws.bag(params.seed(), partition, params.subsamplingRate(), bootstrap),
            trees);
    List<List<TaskStore<byte[]>>> stored = new ArrayList<>();
    rows.read(
        block -> {
          byte[][] copies = new byte[trees][block.rows()];
          for (int row = 0; row < block.rows(); row++) {
            IntSupplier draws = replay.at(block.ids[row]);
            for (byte[] ofTree : copies) {
              ofTree[row] = (byte) draws.getAsInt();
            }
          }
          stored.add(
              Arrays.stream(copies, first, trees)
                  .map(ofTree -> new TaskStore<>(List.of(ofTree)))
                  .toList());
        });
    return (block, tree) -> {
      TaskStore<byte[]> copies = stored.get(block.index).get(tree - first);
      System.arraycopy(copies.read().get(0), 0, block.copies, 0, block.rows());
      copies.drop();
    };
  }

  /**
   * Bags from a hash of the row's id, which is far cheaper than MLlib's draws and needs no storage.
   */
  static Bags hashed(TreeParams params, boolean bootstrap) {
    double rate = params.subsamplingRate();
    // For each number of copies, the chance of no more than that.
    double[] atMost = new double[24];
    double chance = Math.exp(-rate);
    for (int copies = 0; copies < atMost.length; copies++, chance *= rate / copies) {
      atMost[copies] =
          bootstrap ? (copies == 0 ? 0 : atMost[copies - 1]) + chance : copies == 0 ? 1 - rate : 1;
    }
    atMost[atMost.length - 1] = 1;
    // The search starts where a table says, and so seldom takes a step.
    byte[] guesses = new byte[256];
    for (int i = 0; i < guesses.length; i++) {
      guesses[i] = (byte) Cuts.countBelow(atMost, i / 256.0);
    }
    return (block, tree) -> {
      long seed = new SplittableRandom(~params.seed() + tree).nextLong();
      for (int row = 0; row < block.rows(); row++) {
        double uniform =
            new SplittableRandom(seed + block.ids[row] * 0xd1b54a32d192ed03L).nextDouble();
        byte copies = guesses[(int) (uniform * 256)];
        while (uniform >= atMost[copies]) {
          copies++;
        }
        block.copies[row] = copies;
      }
    };
  }
}
