package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.TiledGatherBatchMatMul;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.spi.Agreement;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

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
  /** What a run can give. */
  public enum Output {
    Y,
    /** The tokens as they are multiplied: (L, ep·C, H). */
    GATHERED,
    /** y before the activation. */
    PRE_ACTIVATION
  }

  private final Mesh mesh;
  private final int shardType;
  private final ElementType type;
  private final int[] shape;
  private final TiledGatherBatchMatMul tiles;

  public static Builder on(Mesh mesh) {
    return new Builder(Checks.present(mesh, "mesh"), null, null, 0, Activation.NONE);
  }

  /** An immutable description of the operator. */
  public static final class Builder {
    private final Mesh mesh;
    private final @Nullable Tensor weight;
    private final @Nullable Tensor bias;
    private final int shardType;
    private final Activation activation;

    private Builder(
        Mesh mesh,
        @Nullable Tensor weight,
        @Nullable Tensor bias,
        int shardType,
        Activation activation) {
      this.mesh = mesh;
      this.weight = weight;
      this.bias = bias;
      this.shardType = shardType;
      this.activation = activation;
    }

    /** (L, H, M/tp), of a floating type. */
    public Builder weight(Tensor weight) {
      return new Builder(mesh, Checks.present(weight, "weight"), bias, shardType, activation);
    }

    /**
     * (L, M/tp) or (L, 1, M/tp): FLOAT32 for a BFLOAT16 weight, else of its type. Null means none.
     */
    public Builder bias(@Nullable Tensor bias) {
      return new Builder(mesh, weight, bias, shardType, activation);
    }

    /** 0, the default, gathers the columns H from the tp ranks; 1 gathers the rows C. */
    public Builder shardType(int shardType) {
      return new Builder(mesh, weight, bias, Operands.checkShardType(shardType), activation);
    }

    /** None by default. */
    public Builder activation(Activation activation) {
      return new Builder(mesh, weight, bias, shardType, Checks.present(activation, "activation"));
    }

    /** Copies the weight and bias into the engine's layout. All ranks must call it. */
    public AllToAllAllGatherBatchMatMul prepare() {
      return new AllToAllAllGatherBatchMatMul(this, Checks.present(weight, "weight"));
    }
  }

  private AllToAllAllGatherBatchMatMul(Builder given, Tensor weight) {
    mesh = given.mesh;
    shardType = given.shardType;
    shape = Tensors.shapeWith(3, weight, "weight");
    type = weight.elementType();
    require(
        shardType == 1 || shape[1] % mesh.tp() == 0,
        "weight has H = %d; shardType 0 expects a multiple of tp = %d.",
        shape[1],
        mesh.tp());
    tiles =
        new TiledGatherBatchMatMul(
            mesh,
            shardType,
            given.activation,
            type,
            Operands.experts(weight, given.bias, shape[2]));
  }

  /** Gives y. */
  public Tensor run(Tensor x) {
    return run(x, List.of(Output.Y)).get(0);
  }

  /** Gives the outputs that are asked for, in that order. */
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
    Agreement.check(
        mesh.communicator(),
        "AllToAllAllGatherBatchMatMul with shardType "
            + shardType
            + " for x "
            + Tensors.describe(x));
    tiles.run(
        new TiledGatherBatchMatMul.Call(
            x,
            requireNonNull(results.get(Output.Y)),
            results.get(Output.GATHERED),
            results.get(Output.PRE_ACTIVATION)));
    return outputs.stream().map(results::get).toList();
  }

  @Override
  TiledOperator tiles() {
    return tiles;
  }
}
