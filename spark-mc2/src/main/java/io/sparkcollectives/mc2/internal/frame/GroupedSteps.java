package io.sparkcollectives.mc2.internal.frame;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.internal.spark.plan.NodeMetrics;
import io.sparkcollectives.mc2.internal.tiles.Choices;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.mc2.internal.tiles.Experts;
import io.sparkcollectives.mc2.internal.tiles.LocalProducts;
import io.sparkcollectives.mc2.internal.tiles.MeshProducts;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.mc2.internal.tiles.Products;
import io.sparkcollectives.mc2.internal.tiles.RoutedProducts;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.mc2.internal.tiles.SparseProducts;
import io.sparkcollectives.mc2.internal.tiles.Teams;
import io.sparkcollectives.mc2.internal.tiles.WholeProducts;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The executors' side of a {@link GroupedCall}: from pages of weights to the row loop's step. */
record GroupedSteps(RowSpec spec, ExecutorWeights.Budget budget, NodeMetrics metrics)
    implements Serializable {
  /** {@code sparse} keeps the plain weights, if there may be rows for it. */
  private record Replica(Experts experts, @Nullable SparseProducts sparse)
      implements ExecutorWeights.Held {
    @Override
    public void close() {
      experts.close();
    }
  }

  RowWiseQuery.TaskSetUp<?> replicated(List<Broadcasts.Page> pages) {
    Groups groups = spec.groups();
    Sharding whole =
        new Sharding(Teams.of(1, 1, new int[groups.count()]), groups.ks(), groups.ns(), true);
    Object key =
        List.of(pages.stream().map(Broadcasts.Page::id).distinct().toList(), spec.hasSparseRows());
    return new RowWiseQuery.TaskSetUp<Replica>() {
      private static final long serialVersionUID = 1;

      @Override
      public Replica weights(Rank task) throws IOException {
        return ExecutorWeights.share(
            task,
            key,
            spec.type(),
            bytes(whole, 0),
            budget,
            resident -> {
              List<Affine> all =
                  Shard.load(
                      transform(pages.iterator(), page -> page.bytes().value()),
                      groups,
                      whole,
                      0,
                      spec.type(),
                      task);
              SparseProducts sparse = sparse(whole, 0, all);
              Experts experts = Experts.shared(task, spec.type(), resident);
              prepare(all, experts, whole, 0);
              return new Replica(experts, sparse);
            });
      }

      @Override
      public RowLoop.Step step(Replica weights, Rank task) {
        SparseProducts sparse = weights.sparse();
        return GroupedSteps.step(
            new LocalProducts(weights.experts(), task), sparse == null ? null : sparse::multiply);
      }
    };
  }

  /** Adds, to the pages that were shuffled to a rank, the broadcast ones that it has a part of. */
  static RowWiseQuery.RankSetUp fetching(
      List<Broadcasts.Page> pages, Sharding sharding, RowWiseQuery.RankSetUp setUp) {
    return (comm, shuffled) ->
        setUp.step(
            comm,
            concat(
                shuffled,
                transform(
                    pages.stream()
                        .filter(
                            page ->
                                page.places().stream()
                                    .anyMatch(place -> place.concerns(sharding, comm.rank())))
                        .iterator(),
                    page -> page.bytes().value())));
  }

  RowWiseQuery.RankSetUp routed(Sharding sharding, boolean split) {
    return (comm, pages) -> {
      Rank rank = Rank.of(comm);
      List<Affine> own = Shard.load(pages, spec.groups(), sharding, comm.rank(), spec.type(), rank);
      SparseProducts sparse = sparse(sharding, comm.rank(), own);
      // Every holder's product is added up, and the bias must count once.
      own.replaceAll(
          band ->
              sharding.teams().isFirstOfTeam(comm.rank()) ? band : new Affine(band.weight(), null));
      Experts experts =
          Experts.onRank(
              comm, spec.type(), ExecutorWeights.admit(rank, bytes(sharding, comm.rank()), budget));
      Optional<Products> vendor =
          split ? WholeProducts.ofVendor(comm, sharding, experts, own) : Optional.empty();
      if (vendor.isEmpty()) {
        prepare(own, experts, sharding, comm.rank());
      }
      return step(
          comm, vendor.orElseGet(() -> new RoutedProducts(comm, sharding, experts)), sparse);
    };
  }

  RowWiseQuery.RankSetUp onMesh(Sharding sharding, int shardType) {
    return (comm, pages) -> {
      List<Affine> own =
          Shard.load(pages, spec.groups(), sharding, comm.rank(), spec.type(), Rank.of(comm));
      var unused =
          ExecutorWeights.admit(Rank.of(comm), bytes(sharding, comm.rank()), budget.advisory());
      metrics.add(NodeMetrics.Metric.PREPARED, bytes(sharding, comm.rank()));
      return step(
          comm,
          new MeshProducts(comm, sharding, shardType, spec.type(), own),
          sparse(sharding, comm.rank(), own));
    };
  }

  private long bytes(Sharding sharding, int rank) {
    return IntStream.of(sharding.groupsOf(rank))
        .mapToLong(
            g ->
                Capacity.preparedBytes(
                    sharding.inputs(rank, g).count(), spec.groups().ns()[g], spec.type()))
        .sum();
  }

  private @Nullable SparseProducts sparse(Sharding sharding, int rank, List<Affine> own) {
    return spec.hasSparseRows()
        ? new SparseProducts(sharding, rank, List.copyOf(own), spec.type())
        : null;
  }

  /** Empties the list as it goes, so that the heap does not hold what the device has copied. */
  private void prepare(List<Affine> bands, Experts experts, Sharding sharding, int rank) {
    for (Collections.reverse(bands); !bands.isEmpty(); ) {
      experts.add(bands.remove(bands.size() - 1), spec.hasSparseRows());
    }
    metrics.add(NodeMetrics.Metric.PREPARED, bytes(sharding, rank));
  }

  private static RowLoop.Step step(
      Communicator comm, Products dense, @Nullable SparseProducts sparse) {
    return step(dense, sparse == null ? null : (rows, y) -> sparse.multiply(comm, rows, y));
  }

  private static RowLoop.Step step(
      Products dense, @Nullable BiConsumer<List<SparseProducts.Entries>, PackedRows> sparse) {
    return new RowLoop.Step(
        dense.kind(),
        (batch, y, meanwhile) -> {
          dense.multiply(batch.x, new Choices(1, batch.groups, null), y, meanwhile);
          if (sparse != null) {
            sparse.accept(batch.sparse, y);
          }
        });
  }
}
