package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.ImmutableBuilder;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.spi.Tensors;
import org.jspecify.annotations.Nullable;

/**
 * The arguments that the two operators on a {@link Mesh} share. Builders are immutable.
 *
 * @param <B> the builder's own class
 */
public abstract class MeshOperatorBuilder<B extends MeshOperatorBuilder<B>>
    extends ImmutableBuilder<B> {
  final Mesh mesh;
  @Nullable Tensor weight;
  @Nullable Tensor bias;
  int shardType;

  MeshOperatorBuilder(Mesh mesh) {
    this.mesh = Checks.present(mesh, "mesh");
  }

  /** Sets the weight, whose floating type x and y share. The operator documents its shape. */
  public B weight(Tensor weight) {
    return with(copy -> copy.weight = Checks.present(weight, "weight"));
  }

  /**
   * Sets the bias, or null for none. Its shape is (L, D) or (L, 1, D), where D is y's last
   * dimension. It is FLOAT32 for a BFLOAT16 weight, and else of the weight's type. It is added
   * once.
   */
  public B bias(@Nullable Tensor bias) {
    return with(copy -> copy.bias = bias);
  }

  /** Sets what the tp ranks split among them: 0, the default, the columns H; 1 the rows C. */
  public B shardType(int shardType) {
    return with(copy -> copy.shardType = Operands.checkShardType(shardType));
  }

  /** Returns the weight, after checking that the mesh can split its dimension H. */
  Tensor checkedWeight(int hiddenDimension) {
    Tensor given = Checks.present(weight, "weight");
    int h = Tensors.shapeWith(3, given, "weight")[hiddenDimension];
    require(
        shardType == 1 || h % mesh.tp() == 0,
        "weight has H = %d; shardType 0 expects a multiple of tp = %d.",
        h,
        mesh.tp());
    return given;
  }
}
