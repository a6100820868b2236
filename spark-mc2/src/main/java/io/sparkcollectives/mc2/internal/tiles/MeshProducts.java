package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.mc2.Mesh;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Products through BatchMatMulReduceScatterAllToAll: group {@code q * L + l} is local expert l of
 * the ranks with p = q, each of which holds a band of its rows. Experts, columns and capacities are
 * padded to fit.
 */
public final class MeshProducts extends WholeProducts {
  private final ElementType type;
  private final int ep;
  private final int tp;
  private final int shardType;
  private final int groups;
  private final int local;
  private final int n;
  private final int bandRows;
  private final TiledBatchMatMulScatter tiles;

  public static Teams teams(int groups, int ranks, int tp) {
    int local = ceilDiv(groups, ranks / tp);
    return Teams.of(ranks, tp, IntStream.range(0, groups).map(g -> g / local).toArray());
  }

  /** {@code own} has this rank's bands of its groups, each with its whole bias. */
  public MeshProducts(
      Communicator comm, Sharding sharding, int shardType, ElementType type, List<Affine> own) {
    super(comm, sharding);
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
      Tensor bias = l < own.size() ? own.get(l).bias() : null;
      experts.add(
          new Affine(
              l < own.size()
                  ? widened(own.get(l).weight(), padded)
                  : Tensor.zeros(type, bandRows, padded),
              bias == null
                  ? null
                  : widened(bias.reshape(1, n), padded)
                      .reshape(padded)
                      .slice(first, first + width)));
    }
    this.tiles =
        new TiledBatchMatMulScatter(Mesh.of(comm, ep, tp), shardType, type, padded, experts);
  }

  private static int ceilDiv(int a, int b) {
    return (a + b - 1) / b;
  }

  @Override
  Workspace space() {
    return tiles.space;
  }

  private static Tensor widened(Tensor matrix, int columns) {
    int[] shape = matrix.shape();
    if (shape[1] == columns) {
      return matrix;
    }
    Tensor wider = Tensor.zeros(matrix.elementType(), shape[0], columns);
    Tensors.copyRows(Span.of(matrix), 0, shape[1], Span.of(wider), 0, columns, shape[0], shape[1]);
    return wider;
  }

  /** An expert's rows fill its ep · C places whoever brought them, so skew wastes little. */
  @Override
  List<Tensor> run(List<Tensor> xs, Counts counts) {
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
    tiles.run(
        IntStream.range(0, local)
            .mapToObj(
                l ->
                    new TiledBatchMatMulScatter.Batch(
                        l < xs.size() ? xs.get(l) : Tensor.zeros(type, 0, bandRows),
                        capacities[l],
                        IntStream.range(0, ep).mapToObj(q -> blocks.get(q * local + l)).toList()))
            .toList());
    List<Tensor> leaving =
        IntStream.range(0, comm.size())
            .mapToObj(owner -> pack(blocks, capacities, counts, owner))
            .toList();
    return unpack(comm.allToAllV(leaving), capacities, counts);
  }

  /** The rows of an expert's result that the operator leaves on a rank. */
  private Range rowsOf(int rank, int capacity) {
    int rows = tiles.resultRows(capacity);
    int first = rank / tp * capacity + (shardType == 1 ? rank % tp * rows : 0);
    return new Range(first, first + rows);
  }

  /** Likewise the columns, without the padding. */
  private Range columnsOf(int rank) {
    int first = shardType == 0 ? rank % tp * tiles.width() : 0;
    return new Range(first, Math.min(n, first + tiles.width()));
  }

  /** What this rank has of the results of the owner's rows. */
  private Tensor pack(List<Span> blocks, int[] capacities, Counts counts, int owner) {
    int width = columnsOf(comm.rank()).count();
    IntFunction<Range> held = g -> rowsOf(comm.rank(), capacities[g % local]);
    IntFunction<Range> wanted = g -> held.apply(g).within(counts.rows(owner, g));
    Span message =
        Span.allocate(
            type, IntStream.range(0, groups).map(g -> wanted.apply(g).count()).sum() * width);
    for (int g = 0, at = 0; g < groups; g++) {
      Range rows = wanted.apply(g);
      if (rows.count() > 0 && width > 0) {
        Tensors.copyRows(
            blocks.get(g),
            (rows.from() - held.apply(g).from()) * tiles.width(),
            tiles.width(),
            message,
            at,
            width,
            rows.count(),
            width);
        at += rows.count() * width;
      }
    }
    return message.asTensor();
  }

  private List<Tensor> unpack(List<Tensor> messages, int[] capacities, Counts counts) {
    List<Tensor> ys =
        IntStream.range(0, groups)
            .mapToObj(g -> Tensor.zeros(type, counts.rows(comm.rank(), g).count(), n))
            .toList();
    for (int holder = 0; holder < comm.size(); holder++) {
      Range columns = columnsOf(holder);
      for (int g = 0, at = 0; g < groups; g++) {
        Range mine = counts.rows(comm.rank(), g);
        Range rows = mine.within(rowsOf(holder, capacities[g % local]));
        if (rows.count() > 0 && columns.count() > 0) {
          int to = (rows.from() - mine.from()) * n + columns.from();
          Tensors.copyRows(
              Span.of(messages.get(holder)),
              at,
              columns.count(),
              Span.of(ys.get(g)),
              to,
              n,
              rows.count(),
              columns.count());
          at += rows.count() * columns.count();
        }
      }
    }
    return ys;
  }
}
