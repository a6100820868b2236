package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.fused.TiledGatherBatchMatMul;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/**
 * The first half of a mixture-of-experts layer on a {@link Mesh}, and the mirror of {@link
 * BatchMatMulReduceScatterAllToAll}: the ep ranks send each token to its expert, the tp ranks
 * gather their pieces, and each computes {@code activation(gathered · W + bias)}. The three
 * overlap, tile by tile.
 *
 * <p>With L = E/ep experts on each rank, x is (E, C, H/tp) for shard type 0 or (E, C/tp, H) for
 * type 1, and the weight (L, H, M/tp). y has their type, and is (L, ep·C, M/tp).
 */
public final class AllToAllAllGatherBatchMatMul extends FusedOperator {
  /** The tensors that a run can return. */
  public enum Output {
    Y,
    /** The tokens as they are multiplied: (L, ep·C, H). */
    GATHERED,
    /** y before the activation. */
    PRE_ACTIVATION
  }

  private final Mesh mesh;
  private final int shardType;

  private final int[] shape;
  private final TiledGatherBatchMatMul tiles;

  /** Starts to describe the operator on the ranks of the mesh. */
  public static Builder on(Mesh mesh) {
    return new Builder(mesh);
  }

  /** An immutable description of the operator. */
  public static final class Builder extends MeshOperatorBuilder<Builder> {
    private Activation activation = Activation.NONE;

    private Builder(Mesh mesh) {
      super(mesh);
    }

    /** Sets the function that is applied after the bias; NONE by default. */
    public Builder activation(Activation activation) {
      return with(copy -> copy.activation = Checks.present(activation, "activation"));
    }

    /** Copies the weight and bias into the engine's layout. All ranks must call it. */
    public AllToAllAllGatherBatchMatMul prepare() {
      Tensor checked = checkedWeight(1);
      int[] shape = checked.shape();
      var function = OperatorSpec.FusedActivation.valueOf(activation.name());
      List<Affine> experts = Operands.experts(checked, bias, shape[2]);
      var tiles =
          new TiledGatherBatchMatMul(
              mesh.groups, shardType, function, checked.elementType(), experts);
      return new AllToAllAllGatherBatchMatMul(this, shape, tiles);
    }
  }

  private AllToAllAllGatherBatchMatMul(Builder given, int[] shape, TiledGatherBatchMatMul tiles) {
    super(tiles);
    this.mesh = given.mesh;
    this.shardType = given.shardType;
    this.shape = shape;
    this.tiles = tiles;
  }

  /** A collective call, which returns y. */
  public Tensor run(Tensor x) {
    return run(x, List.of(Output.Y)).get(0);
  }

  /** A collective call, which returns the given outputs in their order. */
  public List<Tensor> run(Tensor x, List<Output> outputs) {
    tiles.checkOpen();
    Checks.present(outputs, "outputs")
        .forEach(output -> Checks.present(output, "One of the outputs"));
    int[] given = Tensors.shapeWith(3, x, "x");
    Operands.checkType(x, "x", type);
    int width = shardType == 0 ? shape[1] / mesh.tp() : shape[1];
    require(
        given[0] == mesh.ep() * shape[0] && given[2] == width,
        "x has shape %s; expected [E = %d, any, %d] for shardType %d.",
        Arrays.toString(given),
        mesh.ep() * shape[0],
        width,
        shardType);
    int rows = Math.multiplyExact(given[1], mesh.ep() * (shardType == 0 ? 1 : mesh.tp()));
    Map<Output, Tensor> results = new EnumMap<>(Output.class);
    for (Output output : Output.values()) {
      if (output == Output.Y || outputs.contains(output)) {
        results.put(
            output, Tensor.zeros(type, shape[0], rows, shape[output == Output.GATHERED ? 1 : 2]));
      }
    }
    String call = "AllToAllAllGatherBatchMatMul with shardType " + shardType;
    Rank.checkAgreement(comm, call + " for x " + Tensors.describe(x));
    Tensor y = requireNonNull(results.get(Output.Y));
    tiles.run(x, y, results.get(Output.GATHERED), results.get(Output.PRE_ACTIVATION));
    return outputs.stream().map(results::get).toList();
  }
}
