package io.sparkcollectives.mc2.internal.pipeline;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.rendezvous.Terms;
import io.sparkcollectives.internal.util.Checks;
import java.util.List;

/** The checks of arguments that the fused operators share. */
public final class Operands {
  private Operands() {}

  public static ElementType checkFloating(ElementType type, String name) {
    require(
        !Checks.present(type, name).isInteger(),
        "%s is %s; expected FLOAT16, BFLOAT16, FLOAT32 or FLOAT64.",
        name,
        type);
    return type;
  }

  public static void checkType(Tensor tensor, String name, ElementType weights) {
    require(
        Checks.present(tensor, name).elementType() == weights,
        "%s is %s; expected %s, the type of the weights.",
        name,
        tensor.elementType(),
        weights);
  }

  /** As on Ascend, bfloat16 takes its bias in float32. */
  public static ElementType biasType(ElementType weights) {
    return weights == ElementType.BFLOAT16 ? ElementType.FLOAT32 : weights;
  }

  public static void checkBiasType(Tensor bias, String name, ElementType weights) {
    require(
        bias.elementType() == biasType(weights),
        "%s is %s; expected %s, which goes with %s weights.",
        name,
        bias.elementType(),
        biasType(weights),
        weights);
  }

  public static int checkShardType(int shardType) {
    require(shardType == 0 || shardType == 1, "shardType is %d; expected 0 or 1.", shardType);
    return shardType;
  }

  public static int checkSplitItem(int splitItem) {
    require(0 <= splitItem && splitItem <= 3, "splitItem is %d; expected 0, 1, 2 or 3.", splitItem);
    return splitItem;
  }

  /** Gives the number of ranks. */
  public static int checkMesh(int ep, int tp) {
    require(
        ep >= 1 && tp >= 1 && (long) ep * tp <= Terms.MAX_RANKS,
        "The mesh is %d x %d; expected ep and tp of 1 or more, and at most %d ranks.",
        ep,
        tp,
        Terms.MAX_RANKS);
    return ep * tp;
  }

  /** An immutable copy, without nulls. */
  public static List<Tensor> copyOf(List<Tensor> tensors, String name) {
    for (int i = 0; i < Checks.present(tensors, name).size(); i++) {
      Checks.present(tensors.get(i), name + "[" + i + "]");
    }
    return List.copyOf(tensors);
  }
}
