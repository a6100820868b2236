package io.sparkcollectives.mc2.internal.frame;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Puts one rank's bands of the weights together from their pages. An executor's copy is one rank's
 * of one.
 */
final class Shard {
  private Shard() {}

  /** One for each of the rank's groups, in a list that may be emptied. */
  static List<Affine> load(
      Iterator<byte[]> pages,
      Groups groups,
      Sharding sharding,
      int rank,
      ElementType type,
      Rank self) {
    int[] own = sharding.groupsOf(rank);
    self.reserveHeap(
        IntStream.of(own)
                .mapToLong(g -> (long) sharding.inputs(rank, g).count() * groups.ns()[g])
                .sum()
            * type.bytes(),
        "Loading this task's share of the weights",
        "use more ranks and executors, or a 16-bit elementType");
    List<Tensor> weights =
        IntStream.of(own)
            .mapToObj(g -> Tensor.zeros(type, sharding.inputs(rank, g).count(), groups.ns()[g]))
            .toList();
    @Nullable Tensor[] biases = new Tensor[own.length];
    int[] filled = new int[own.length];
    for (Iterator<WeightPages.Run> runs = concat(transform(pages, WeightPages::read));
        runs.hasNext(); ) {
      WeightPages.Run whole = runs.next();
      int local = Arrays.binarySearch(own, whole.group());
      WeightPages.Run run = local < 0 ? null : whole.within(sharding.inputs(rank, whole.group()));
      if (run == null) {
        continue;
      }
      if (run.firstRow() == WeightPages.BIAS) {
        biases[local] = run.values().copyAs(Operands.biasType(type)).asTensor();
      } else {
        int at = (run.firstRow() - sharding.inputs(rank, run.group()).from()) * run.width();
        run.values().copyTo(0, Span.of(weights.get(local)), at, run.values().count());
        filled[local] += run.rows();
      }
    }
    List<Affine> bands = new ArrayList<>();
    for (int local = 0; local < own.length; local++) {
      if (filled[local] != Tensors.rows(weights.get(local))
          || groups.biased() == (biases[local] == null)) {
        throw changed(groups.keys().get(own[local]));
      }
      bands.add(new Affine(weights.get(local), biases[local]));
    }
    return bands;
  }

  static IllegalArgumentException changed(String group) {
    return Checks.badArgument(
        "The weights or biases have changed during the query, in group %s; expected the same rows on every read.",
        group);
  }
}
