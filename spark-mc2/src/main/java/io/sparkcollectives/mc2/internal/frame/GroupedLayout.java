package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.device.Affine;
import io.sparkcollectives.mc2.internal.tiles.Range;
import io.sparkcollectives.mc2.internal.tiles.TiledMatMulAllReduce;
import java.util.List;
import java.util.stream.IntStream;

/** For GroupedMatMulAllReduce: every rank holds a band of the rows of every weight. */
record GroupedLayout(Groups groups, int ranks) implements Layout {
  @Override
  public Range inputs(int rank, int group) {
    return Range.share(groups.ks()[group], ranks, rank);
  }

  /** The operator adds each rank's bias, and it must count once. */
  @Override
  public boolean holdsBias(int rank, int group) {
    return rank == group % ranks;
  }

  @Override
  public Multiplier prepare(Communicator comm, Shard shard, ElementType type) {
    TiledMatMulAllReduce tiles =
        TiledMatMulAllReduce.of(
            comm,
            IntStream.range(0, groups.count())
                .mapToObj(g -> new Affine(shard.takeWeight(g), shard.bias(g)))
                .toList());
    return (xs, counts) -> {
      List<Tensor> ys =
          IntStream.range(0, xs.size())
              .mapToObj(g -> Tensor.zeros(type, counts.total(g), groups.ns()[g]))
              .toList();
      tiles.run(xs, ys);
      return IntStream.range(0, ys.size())
          .mapToObj(
              g ->
                  ys.get(g)
                      .slice(counts.rows(comm.rank(), g).from(), counts.rows(comm.rank(), g).to()))
          .toList();
    };
  }
}
