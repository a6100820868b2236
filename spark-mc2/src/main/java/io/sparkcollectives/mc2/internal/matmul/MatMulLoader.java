package io.sparkcollectives.mc2.internal.matmul;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.frame.RowLoop;
import io.sparkcollectives.mc2.internal.frame.RowWeights;
import io.sparkcollectives.mc2.internal.tiles.BatchMultiplier;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.mc2.internal.tiles.ExpertChoices;
import io.sparkcollectives.mc2.internal.tiles.Experts;
import io.sparkcollectives.mc2.internal.tiles.IntRange;
import io.sparkcollectives.mc2.internal.tiles.LocalMultiplier;
import io.sparkcollectives.mc2.internal.tiles.RoutedMultiplier;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.mc2.internal.tiles.SparseMultiplier;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Assembles the grouped matmul's weights from their pages on an executor, and prepares them.
 *
 * @param keys the groups' names, for errors
 * @param sparseRows whether the input may hold sparse vectors
 * @param shardType the mesh's shard type; -1 without a mesh
 */
record MatMulLoader(
    List<WeightBroadcasts.Page> broadcasts,
    Sharding sharding,
    List<String> keys,
    ElementType type,
    boolean biased,
    boolean sparseRows,
    Layout layout,
    int shardType)
    implements RowWeights.Loader<MatMulLoader.Replica> {
  /** {@code sparse} keeps the unprepared weights, if the input may hold sparse vectors. */
  record Replica(Experts experts, @Nullable SparseMultiplier sparse)
      implements ExecutorWeights.Held {
    @Override
    public void close() {
      experts.close();
    }
  }

  @Override
  public Object cacheKey() {
    return List.of(
        broadcasts.stream().map(WeightBroadcasts.Page::id).distinct().toList(), sparseRows);
  }

  @Override
  public Replica loadReplica(Rank task, boolean resident) {
    List<Affine> all = assemble(Collections.emptyIterator(), 0, task);
    SparseMultiplier sparse = sparse(0, all);
    return new Replica(prepare(all, Experts.shared(task, type, resident)), sparse);
  }

  @Override
  public RowLoop.BatchStep replicaStep(Replica replica, Rank task) {
    return step(new LocalMultiplier(replica.experts(), task), replica.sparse(), null);
  }

  @Override
  public RowLoop.BatchStep loadShard(
      Communicator comm, boolean resident, Iterator<byte[]> shuffled) {
    List<Affine> bands = assemble(shuffled, comm.rank(), Rank.of(comm));
    SparseMultiplier sparse = sparse(comm.rank(), bands);
    if (shardType >= 0) {
      MeshOperator mesh = new MeshOperator(comm, sharding, shardType, type, bands);
      return step(new FusedMultiplier(comm, sharding, mesh.tiles.space, mesh), sparse, comm);
    }
    if (!sharding.teams().isFirstOfTeam(comm.rank())) {
      // The products of a team's ranks are added up, and the bias must count once.
      bands.replaceAll(band -> new Affine(band.weight(), null));
    }
    Experts experts = Experts.onRank(comm, type, resident);
    Optional<BatchMultiplier> vendor =
        layout == Layout.SPLIT
            ? FusedMultiplier.ofVendor(comm, sharding, experts.space, bands)
            : Optional.empty();
    return step(
        vendor.orElseGet(() -> new RoutedMultiplier(comm, sharding, prepare(bands, experts))),
        sparse,
        comm);
  }

  /** Returns the rank's band of each of its groups. A replica is rank 0 of a team of one. */
  private List<Affine> assemble(Iterator<byte[]> shuffled, int rank, Rank self) {
    int[] groups = sharding.groupsOf(rank);
    List<int[]> shapes =
        IntStream.of(groups)
            .mapToObj(g -> new int[] {sharding.inputs(rank, g).count(), sharding.ns()[g]})
            .toList();
    self.reserveHeap(
        shapes.stream().mapToLong(shape -> (long) shape[0] * shape[1]).sum() * type.bytes(),
        "Loading this task's share of the weights",
        "use more ranks and executors, or a 16-bit elementType");
    List<Tensor> weights = shapes.stream().map(shape -> Tensor.zeros(type, shape)).toList();
    @Nullable Tensor[] biases = new Tensor[groups.length];
    int[] rowsFilled = new int[groups.length];
    Iterator<WeightBroadcasts.Page> needed =
        broadcasts.stream().filter(page -> page.isNeededBy(rank, sharding)).iterator();
    Iterator<byte[]> pages = concat(shuffled, transform(needed, page -> page.bytes().value()));
    for (var runs = concat(transform(pages, WeightPages::read)); runs.hasNext(); ) {
      WeightPages.Run whole = runs.next();
      int local = Arrays.binarySearch(groups, whole.group());
      IntRange band = sharding.inputs(rank, whole.group());
      WeightPages.Run run = local < 0 ? null : whole.within(band);
      if (run != null && run.firstRow() == WeightPages.BIAS) {
        biases[local] = run.values().copyAs(Operands.biasType(type)).asTensor();
      } else if (run != null) {
        int at = (run.firstRow() - band.from()) * run.width();
        run.values().copyTo(0, Span.of(weights.get(local)), at, run.values().count());
        rowsFilled[local] += run.rows();
      }
    }
    List<Affine> bands = new ArrayList<>();
    for (int local = 0; local < groups.length; local++) {
      if (rowsFilled[local] != shapes.get(local)[0] || biased == (biases[local] == null)) {
        throw WeightPages.changed(keys.get(groups[local]));
      }
      bands.add(new Affine(weights.get(local), biases[local]));
    }
    return bands;
  }

  private @Nullable SparseMultiplier sparse(int rank, List<Affine> bands) {
    return sparseRows ? new SparseMultiplier(sharding, rank, List.copyOf(bands), type) : null;
  }

  /** Empties the list as it goes, so that the heap does not hold what the device has copied. */
  private Experts prepare(List<Affine> bands, Experts experts) {
    for (Collections.reverse(bands); !bands.isEmpty(); ) {
      experts.add(bands.remove(bands.size() - 1), sparseRows);
    }
    return experts;
  }

  private static RowLoop.BatchStep step(
      BatchMultiplier dense, @Nullable SparseMultiplier sparse, @Nullable Communicator gang) {
    return new RowLoop.BatchStep(
        dense.kind(),
        (batch, y, meanwhile) -> {
          dense.multiply(batch.x, new ExpertChoices(1, batch.groups, null), y, meanwhile);
          if (sparse != null) {
            sparse.multiply(gang, batch.sparse, y);
          }
        });
  }
}
