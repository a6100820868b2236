package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.spi.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.Mesh;
import io.sparkcollectives.mc2.internal.device.Affine;
import io.sparkcollectives.mc2.internal.tiles.Counts;
import io.sparkcollectives.mc2.internal.tiles.Range;
import io.sparkcollectives.mc2.internal.tiles.TiledBatchMatMulScatter;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * For BatchMatMulReduceScatterAllToAll: group {@code q * L + l} is local expert l of the ranks with
 * p = q, each of which holds a band of its rows. Experts, columns and capacities are padded to fit.
 */
record ExpertLayout(Groups groups, int ep, int tp, int shardType) implements Layout {
  ExpertLayout {
    for (int g = 0; g < groups.count(); g++) {
      require(
          groups.ks()[g] == groups.ks()[0] && groups.ns()[g] == groups.ns()[0],
          "The weights of group %s are %d x %d; expected %d x %d, as for group %s. Use groupedMatMul for groups of different sizes.",
          groups.keys().get(g),
          groups.ks()[g],
          groups.ns()[g],
          groups.ks()[0],
          groups.ns()[0],
          groups.keys().get(0));
    }
  }

  private int localExperts() {
    return ceilDiv(groups.count(), ep);
  }

  private static int ceilDiv(int a, int b) {
    return (a + b - 1) / b;
  }

  @Override
  public Range inputs(int rank, int group) {
    return holdsBias(rank, group) ? Range.share(groups.ks()[group], tp, rank % tp) : Range.EMPTY;
  }

  @Override
  public boolean holdsBias(int rank, int group) {
    return group / localExperts() == rank / tp;
  }

  @Override
  public Multiplier prepare(Communicator comm, Shard shard, ElementType type) {
    return new OnMesh(this, comm, shard, type);
  }

  private static final class OnMesh implements Multiplier {
    private final ExpertLayout layout;
    private final Communicator comm;
    private final ElementType type;
    private final int groups;
    private final int local;
    private final int n;
    private final int bandRows;
    private final TiledBatchMatMulScatter tiles;

    OnMesh(ExpertLayout layout, Communicator comm, Shard shard, ElementType type) {
      this.layout = layout;
      this.comm = comm;
      this.type = type;
      this.groups = layout.groups.count();
      this.local = layout.localExperts();
      this.n = layout.groups.ns()[0];
      int tp = layout.tp;
      int padded = layout.shardType == 0 ? ceilDiv(n, tp) * tp : n;
      int width = layout.shardType == 0 ? padded / tp : n;
      int first = layout.shardType == 0 ? comm.rank() % tp * width : 0;
      this.bandRows = Range.share(layout.groups.ks()[0], tp, comm.rank() % tp).count();
      List<Affine> experts = new ArrayList<>();
      for (int l = 0; l < local; l++) {
        int group = ownGroup(l);
        Tensor bias = group < groups ? shard.bias(group) : null;
        experts.add(
            new Affine(
                group < groups
                    ? widened(shard.takeWeight(group), padded)
                    : Tensor.zeros(type, bandRows, padded),
                bias == null
                    ? null
                    : widened(bias.reshape(1, n), padded)
                        .reshape(padded)
                        .slice(first, first + width)));
      }
      this.tiles =
          new TiledBatchMatMulScatter(
              Mesh.of(comm, layout.ep, tp), layout.shardType, type, padded, experts);
    }

    private int ownGroup(int l) {
      return comm.rank() / layout.tp * local + l;
    }

    private static Tensor widened(Tensor matrix, int columns) {
      int[] shape = matrix.shape();
      if (shape[1] == columns) {
        return matrix;
      }
      Tensor wider = Tensor.zeros(matrix.elementType(), shape[0], columns);
      Tensors.copyRows(
          Tensors.span(matrix), 0, shape[1], Tensors.span(wider), 0, columns, shape[0], shape[1]);
      return wider;
    }

    /** An expert's rows fill its ep · C places whoever brought them, so skew wastes little. */
    @Override
    public List<Tensor> multiply(List<Tensor> xs, Counts counts) {
      int[] capacities = new int[local];
      int unit = layout.shardType == 1 ? layout.tp : 1;
      for (int g = 0; g < groups; g++) {
        capacities[g % local] =
            Math.max(capacities[g % local], ceilDiv(counts.total(g), layout.ep * unit) * unit);
      }
      if (tiles.needsOneCapacity()) {
        Arrays.fill(capacities, Arrays.stream(capacities).max().orElse(0));
      }
      List<Span> blocks =
          IntStream.range(0, layout.ep * local)
              .mapToObj(
                  g -> Span.allocate(type, tiles.resultRows(capacities[g % local]) * tiles.width()))
              .toList();
      tiles.run(
          IntStream.range(0, local)
              .mapToObj(
                  l ->
                      new TiledBatchMatMulScatter.Batch(
                          ownGroup(l) < groups
                              ? xs.get(ownGroup(l))
                              : Tensor.zeros(type, 0, bandRows),
                          capacities[l],
                          IntStream.range(0, layout.ep)
                              .mapToObj(q -> blocks.get(q * local + l))
                              .toList()))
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
      int first =
          rank / layout.tp * capacity + (layout.shardType == 1 ? rank % layout.tp * rows : 0);
      return new Range(first, first + rows);
    }

    /** Likewise the columns, without the padding. */
    private Range columnsOf(int rank) {
      int first = layout.shardType == 0 ? rank % layout.tp * tiles.width() : 0;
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
      return Tensors.of(message);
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
                Tensors.span(messages.get(holder)),
                at,
                columns.count(),
                Tensors.span(ys.get(g)),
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
}
