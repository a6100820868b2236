package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.fused.TiledBatchMatMulScatter;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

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

  private final int[] weightShape;
  private final TiledBatchMatMulScatter tiles;

  /** Starts to describe the operator on the ranks of the mesh. */
  public static Builder on(Mesh mesh) {
    return new Builder(mesh);
  }

  /** An immutable description of the operator. */
  public static final class Builder extends MeshOperatorBuilder<Builder> {
    private Builder(Mesh mesh) {
      super(mesh);
    }

    /** Copies the weight and bias into the engine's layout. All ranks must call it. */
    public BatchMatMulReduceScatterAllToAll prepare() {
      Tensor checked = checkedWeight(2);
      int[] shape = checked.shape();
      int h = shape[2];
      List<Affine> layers = Operands.experts(checked, bias, shardType == 0 ? h / mesh.tp() : h);
      var tiles =
          new TiledBatchMatMulScatter(mesh.groups, shardType, checked.elementType(), h, layers);
      return new BatchMatMulReduceScatterAllToAll(this, shape, tiles);
    }
  }

  private BatchMatMulReduceScatterAllToAll(
      Builder given, int[] weightShape, TiledBatchMatMulScatter tiles) {
    super(tiles);
    this.mesh = given.mesh;
    this.shardType = given.shardType;
    this.weightShape = weightShape;
    this.tiles = tiles;
  }

  /** A collective call. The class comment gives the shapes of x and of the result. */
  public Tensor run(Tensor x) {
    Tensor y = Tensor.zeros(type, resultShape(x));
    runInto(x, y);
    return y;
  }

  /** Like {@link #run}, but writes to {@code y}, which must not overlap x. */
  public void runInto(Tensor x, Tensor y) {
    Operands.checkOutput(y, "y", type, resultShape(x), List.of(x));
    int[] shape = x.shape();
    List<TiledBatchMatMulScatter.ExpertBatch> batches = new ArrayList<>();
    for (int l = 0; l < shape[0]; l++) {
      List<Span> ys = new ArrayList<>();
      for (int q = 0; q < mesh.ep(); q++) {
        ys.add(Span.of(y.slice(q * shape[0] + l, q * shape[0] + l + 1)));
      }
      Tensor tokens = x.slice(l, l + 1).reshape(shape[1], shape[2]);
      batches.add(new TiledBatchMatMulScatter.ExpertBatch(tokens, shape[1] / mesh.ep(), ys));
    }
    String call = "BatchMatMulReduceScatterAllToAll with shardType " + shardType;
    tiles.run(
        batches, () -> Rank.checkAgreement(comm, call + " for the result " + Tensors.describe(y)));
  }

  private int[] resultShape(Tensor x) {
    tiles.checkOpen();
    int experts = weightShape[0];
    int k = weightShape[1];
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
    return new int[] {mesh.ep() * experts, tiles.resultRows(capacity), tiles.width()};
  }
}
