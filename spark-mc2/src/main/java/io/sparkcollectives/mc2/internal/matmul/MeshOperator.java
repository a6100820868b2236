package io.sparkcollectives.mc2.internal.matmul;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.mc2.internal.fused.MeshGroups;
import io.sparkcollectives.mc2.internal.fused.TiledBatchMatMulScatter;
import io.sparkcollectives.mc2.internal.tiles.ExpertTeams;
import io.sparkcollectives.mc2.internal.tiles.IntRange;
import io.sparkcollectives.mc2.internal.tiles.RowCounts;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Multiplies through BatchMatMulReduceScatterAllToAll. Group {@code q * L + l} is local expert l of
 * the ranks with p = q, each of which holds a band of its rows. Experts, columns and capacities are
 * padded to fit.
 */
final class MeshOperator implements FusedMultiplier.Operator {
  private final Communicator comm;
  private final ElementType type;
  private final int ep;
  private final int tp;
  private final int shardType;
  private final int groups;
  private final int local;
  private final int n;
  private final int bandRows;
  final TiledBatchMatMulScatter tiles;

  static ExpertTeams teams(int groups, int ranks, int tp) {
    int local = ceilDiv(groups, ranks / tp);
    return ExpertTeams.of(ranks, tp, IntStream.range(0, groups).map(g -> g / local).toArray());
  }

  /** {@code own} has this rank's bands of its groups, each with its whole bias. */
  MeshOperator(
      Communicator comm, Sharding sharding, int shardType, ElementType type, List<Affine> own) {
    this.comm = comm;
    this.type = type;
    this.ep = sharding.teams().count();
    this.tp = comm.size() / ep;
    this.shardType = shardType;
    this.groups = sharding.groups();
    this.local = ceilDiv(groups, ep);
    this.n = sharding.outputs(0);
    this.bandRows = sharding.inputs(comm.rank(), 0).count();
    int padded = shardType == 0 ? ceilDiv(n, tp) * tp : n;
    int width = shardType == 0 ? padded / tp : n;
    int first = shardType == 0 ? comm.rank() % tp * width : 0;
    List<Affine> experts = new ArrayList<>();
    for (int l = 0; l < local; l++) {
      Affine band = l < own.size() ? own.get(l) : new Affine(Tensor.zeros(type, bandRows, n), null);
      Tensor bias = band.bias();
      if (bias != null) {
        bias = padColumns(bias.reshape(1, n), padded).reshape(padded).slice(first, first + width);
      }
      experts.add(new Affine(padColumns(band.weight(), padded), bias));
    }
    this.tiles =
        new TiledBatchMatMulScatter(MeshGroups.split(comm, tp), shardType, type, padded, experts);
  }

  private static int ceilDiv(int a, int b) {
    return (a + b - 1) / b;
  }

  private static Tensor padColumns(Tensor matrix, int columns) {
    int[] shape = matrix.shape();
    if (shape[1] == columns) {
      return matrix;
    }
    Tensor wider = Tensor.zeros(matrix.elementType(), shape[0], columns);
    Tensors.copyRows(Span.of(matrix), 0, shape[1], Span.of(wider), 0, columns, shape[0], shape[1]);
    return wider;
  }

  /** An expert's rows fill its ep · C places whichever rank sent them, so skew wastes little. */
  @Override
  public List<Tensor> run(List<Tensor> xs, RowCounts counts) {
    int[] capacities = new int[local];
    int unit = shardType == 1 ? tp : 1;
    for (int g = 0; g < groups; g++) {
      capacities[g % local] =
          Math.max(capacities[g % local], ceilDiv(counts.total(g), ep * unit) * unit);
    }
    if (tiles.needsOneCapacity()) {
      Arrays.fill(capacities, Arrays.stream(capacities).max().orElse(0));
    }
    List<Span> blocks =
        IntStream.range(0, ep * local)
            .mapToObj(
                g -> Span.allocate(type, tiles.resultRows(capacities[g % local]) * tiles.width()))
            .toList();
    List<TiledBatchMatMulScatter.ExpertBatch> batches = new ArrayList<>();
    for (int l = 0; l < local; l++) {
      Tensor x = l < xs.size() ? xs.get(l) : Tensor.zeros(type, 0, bandRows);
      var ys = IntStream.iterate(l, g -> g + local).limit(ep).mapToObj(blocks::get).toList();
      batches.add(new TiledBatchMatMulScatter.ExpertBatch(x, capacities[l], ys));
    }
    tiles.run(batches, () -> {});
    List<Tensor> leaving =
        IntStream.range(0, comm.size())
            .mapToObj(owner -> pack(blocks, capacities, counts, owner))
            .toList();
    return unpack(comm.allToAllV(leaving), capacities, counts);
  }

  /** The rows of an expert's result that the operator leaves on a rank. */
  private IntRange rowsOf(int rank, int capacity) {
    int rows = tiles.resultRows(capacity);
    int first = rank / tp * capacity + (shardType == 1 ? rank % tp * rows : 0);
    return new IntRange(first, first + rows);
  }

  /** The columns of an expert's result that the operator leaves on a rank, without padding. */
  private IntRange columnsOf(int rank) {
    int first = shardType == 0 ? rank % tp * tiles.width() : 0;
    return new IntRange(first, Math.min(n, first + tiles.width()));
  }

  /** Packs this rank's part of the results of the owner's rows. */
  private Tensor pack(List<Span> blocks, int[] capacities, RowCounts counts, int owner) {
    int width = columnsOf(comm.rank()).count();
    IntFunction<IntRange> held = g -> rowsOf(comm.rank(), capacities[g % local]);
    IntFunction<IntRange> wanted = g -> held.apply(g).within(counts.rows(owner, g));
    Span message =
        Span.allocate(
            type, IntStream.range(0, groups).map(g -> wanted.apply(g).count()).sum() * width);
    for (int g = 0, at = 0; g < groups; g++) {
      IntRange rows = wanted.apply(g);
      if (rows.count() > 0 && width > 0) {
        int from = (rows.from() - held.apply(g).from()) * tiles.width();
        Span block = blocks.get(g);
        Tensors.copyRows(block, from, tiles.width(), message, at, width, rows.count(), width);
        at += rows.count() * width;
      }
    }
    return message.asTensor();
  }

  private List<Tensor> unpack(List<Tensor> messages, int[] capacities, RowCounts counts) {
    List<Tensor> ys =
        IntStream.range(0, groups)
            .mapToObj(g -> Tensor.zeros(type, counts.rows(comm.rank(), g).count(), n))
            .toList();
    for (int holder = 0; holder < comm.size(); holder++) {
      IntRange columns = columnsOf(holder);
      int width = columns.count();
      Span message = Span.of(messages.get(holder));
      for (int g = 0, at = 0; g < groups; g++) {
        IntRange mine = counts.rows(comm.rank(), g);
        IntRange rows = mine.within(rowsOf(holder, capacities[g % local]));
        if (rows.count() > 0 && width > 0) {
          int to = (rows.from() - mine.from()) * n + columns.from();
          Tensors.copyRows(message, at, width, Span.of(ys.get(g)), to, n, rows.count(), width);
          at += rows.count() * width;
        }
      }
    }
    return ys;
  }
}
