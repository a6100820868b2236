package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.TiledBatchMatMulScatter;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.spi.Agreement;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The second half of a mixture-of-experts layer on a {@link Mesh}: each rank multiplies its
 * experts' tokens by its slice of their weights, the tp ranks sum and scatter the products, and the
 * ep ranks send each token's result home. The three overlap, tile by tile.
 *
 * <p>With L = E/ep experts on each rank, x is (L, ep·C, M/tp) and the weight (L, M/tp, H). y has
 * their type, and is (E, C, H/tp) for shard type 0 or (E, C/tp, H) for type 1.
 */
public final class BatchMatMulReduceScatterAllToAll extends FusedOperator {
  private final Mesh mesh;
  private final int shardType;
  private final ElementType type;
  private final int experts;
  private final int k;
  private final TiledBatchMatMulScatter tiles;

  public static Builder on(Mesh mesh) {
    return new Builder(Checks.present(mesh, "mesh"), null, null, 0);
  }

  /** An immutable description of the operator. */
  public static final class Builder {
    private final Mesh mesh;
    private final @Nullable Tensor weight;
    private final @Nullable Tensor bias;
    private final int shardType;

    private Builder(Mesh mesh, @Nullable Tensor weight, @Nullable Tensor bias, int shardType) {
      this.mesh = mesh;
      this.weight = weight;
      this.bias = bias;
      this.shardType = shardType;
    }

    /** (L, M/tp, H), of a floating type. */
    public Builder weight(Tensor weight) {
      return new Builder(mesh, Checks.present(weight, "weight"), bias, shardType);
    }

    /**
     * (L, D) or (L, 1, D), with D the last dimension of y: FLOAT32 for a BFLOAT16 weight, else of
     * its type. It is added once, after the sum. Null means none.
     */
    public Builder bias(@Nullable Tensor bias) {
      return new Builder(mesh, weight, bias, shardType);
    }

    /** 0, the default, scatters the columns H among the tp ranks; 1 scatters the rows C. */
    public Builder shardType(int shardType) {
      return new Builder(mesh, weight, bias, Operands.checkShardType(shardType));
    }

    /** Copies the weight and bias into the engine's layout. All ranks must call it. */
    public BatchMatMulReduceScatterAllToAll prepare() {
      return new BatchMatMulReduceScatterAllToAll(
          mesh, Checks.present(weight, "weight"), bias, shardType);
    }
  }

  private BatchMatMulReduceScatterAllToAll(
      Mesh mesh, Tensor weight, @Nullable Tensor bias, int shardType) {
    int[] shape = Tensors.shapeWith(3, weight, "weight");
    int h = shape[2];
    require(
        shardType == 1 || h % mesh.tp() == 0,
        "weight has H = %d; shardType 0 expects a multiple of tp = %d.",
        h,
        mesh.tp());
    this.mesh = mesh;
    this.shardType = shardType;
    this.type = Operands.checkFloating(weight.elementType(), "weight");
    this.experts = shape[0];
    this.k = shape[1];
    int width = shardType == 0 ? h / mesh.tp() : h;
    this.tiles =
        new TiledBatchMatMulScatter(
            mesh, shardType, type, h, Operands.experts(weight, bias, width));
  }

  public Tensor run(Tensor x) {
    tiles.checkOpen();
    int[] shape = Tensors.shapeWith(3, x, "x");
    Operands.checkType(x, "x", type);
    require(
        shape[0] == experts && shape[2] == k && shape[1] % mesh.ep() == 0,
        "x has shape %s; expected [%d, a multiple of ep = %d, %d].",
        Arrays.toString(shape),
        experts,
        mesh.ep(),
        k);
    int capacity = shape[1] / mesh.ep();
    require(
        shardType == 0 || capacity % mesh.tp() == 0,
        "x has C = %d; shardType 1 expects a multiple of tp = %d.",
        capacity,
        mesh.tp());
    Tensor y = Tensor.zeros(type, mesh.ep() * experts, tiles.resultRows(capacity), tiles.width());
    List<TiledBatchMatMulScatter.Batch> batches = new ArrayList<>();
    for (int l = 0; l < experts; l++) {
      List<Span> ys = new ArrayList<>();
      for (int q = 0; q < mesh.ep(); q++) {
        ys.add(Span.of(y.slice(q * experts + l, q * experts + l + 1)));
      }
      batches.add(
          new TiledBatchMatMulScatter.Batch(x.slice(l, l + 1).reshape(shape[1], k), capacity, ys));
    }
    Agreement.check(
        mesh.communicator(),
        "BatchMatMulReduceScatterAllToAll with shardType "
            + shardType
            + " for the result "
            + Tensors.describe(y));
    tiles.run(batches);
    return y;
  }

  @Override
  TiledOperator tiles() {
    return tiles;
  }
}
