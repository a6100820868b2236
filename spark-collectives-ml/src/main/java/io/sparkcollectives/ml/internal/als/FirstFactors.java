package io.sparkcollectives.ml.internal.als;

import com.google.common.primitives.Ints;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.mllib.MllibDraws;
import io.sparkcollectives.spi.BlockLayout;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * MLlib's random first factors. It draws them by ascending id within each of its blocks, so one
 * rank gathers the ids of such a block and draws for all.
 */
final class FirstFactors {
  private FirstFactors() {}

  /**
   * A collective call, which sets the target's factors. {@code side} is 0 for users and 1 for
   * items.
   */
  static void draw(Communicator comm, AlsParams params, int side, RatingSide target) {
    int rank = params.rank();
    int blocks = params.blocks()[side];
    int[] own = IntStream.range(0, target.ids.size()).map(target.ids::id).toArray();
    int[][] byBlock = IntParts.grouped(own, 1, blocks, id -> Math.floorMod(id, blocks));
    for (int first = 0; first < blocks; first += comm.size()) {
      int[][] asked = new int[comm.size()][];
      for (int peer = 0; peer < asked.length; peer++) {
        asked[peer] = first + peer < blocks ? byBlock[first + peer] : new int[0];
      }
      Supplier<float[]> generator =
          MllibDraws.factors(params.seed(), side, first + comm.rank(), rank);
      List<Tensor> drawn = comm.allToAllV(forAll(IntParts.exchange(comm, asked), generator, rank));
      for (int peer = 0; peer < asked.length; peer++) {
        FloatBuffer in = drawn.get(peer).asFloatBuffer();
        for (int id : asked[peer]) {
          in.get(target.factors, target.ids.numberOf(id) * rank, rank);
        }
      }
    }
  }

  /** Draws a factor for each of the ranks' ids, in ascending order of all. */
  private static List<Tensor> forAll(int[][] idsByRank, Supplier<float[]> generator, int rank) {
    int[] all = Ints.concat(idsByRank);
    long[] order =
        IntStream.range(0, all.length)
            .mapToLong(place -> ((long) all[place] << 32) | place)
            .sorted()
            .toArray();
    float[] drawn = new float[RatingSide.length(all.length, rank)];
    for (long entry : order) {
      System.arraycopy(generator.get(), 0, drawn, (int) entry * rank, rank);
    }
    BlockLayout parts =
        BlockLayout.of(Stream.of(idsByRank).mapToInt(ids -> ids.length * rank).toArray());
    return IntStream.range(0, idsByRank.length)
        .mapToObj(peer -> Tensor.of(drawn).slice(parts.start(peer), parts.end(peer)))
        .toList();
  }
}
