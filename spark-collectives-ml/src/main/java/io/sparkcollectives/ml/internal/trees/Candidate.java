package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A way to split a node.
 *
 * @param position that of the column in the node's {@link ColumnSet}
 * @param bin the last bin that goes left, if the column is continuous
 * @param categories those that go left; empty if the column is continuous
 * @param leftIsSmaller whether fewer rows go left than right
 */
record Candidate(double gain, int position, int bin, BitSet categories, boolean leftIsSmaller) {
  /**
   * A collective call. Turns each rank's best candidates for some nodes into the best of all ranks.
   */
  static void agree(Communicator comm, @Nullable Candidate[] best) {
    LongStream.Builder own = LongStream.builder();
    for (int node = 0; node < best.length; node++) {
      Candidate mine = best[node];
      if (mine != null) {
        long[] words = mine.categories.toLongArray();
        own.add(node)
            .add(Double.doubleToLongBits(mine.gain))
            .add(mine.position)
            .add(mine.bin)
            .add(mine.leftIsSmaller ? 1 : 0)
            .add(words.length);
        Arrays.stream(words).forEach(own);
      }
    }
    for (Tensor offered : comm.allGatherV(Tensor.of(own.build().toArray()))) {
      for (LongBuffer in = offered.asLongBuffer(); in.hasRemaining(); ) {
        int node = (int) in.get();
        double gain = Double.longBitsToDouble(in.get());
        int position = (int) in.get();
        int bin = (int) in.get();
        boolean leftIsSmaller = in.get() == 1;
        long[] words = new long[(int) in.get()];
        in.get(words);
        Candidate held = best[node];
        if (held == null || gain > held.gain || (gain == held.gain && position < held.position)) {
          best[node] = new Candidate(gain, position, bin, BitSet.valueOf(words), leftIsSmaller);
        }
      }
    }
  }
}
