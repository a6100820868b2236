package io.sparkcollectives.mc2.internal.arguments;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The argument checks that the operators share. */
public final class Operands {
  public static final List<ElementType> FLOATING_TYPES =
      List.of(ElementType.FLOAT16, ElementType.BFLOAT16, ElementType.FLOAT32, ElementType.FLOAT64);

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

  private static void checkBiasType(Tensor bias, String name, ElementType weights) {
    require(
        bias.elementType() == biasType(weights),
        "%s is %s; expected %s, which goes with %s weights.",
        name,
        bias.elementType(),
        biasType(weights),
        weights);
  }

  /** Checks that a bias, if there is one, has n values of the type that goes with the weights. */
  public static void checkBias(@Nullable Tensor bias, String name, ElementType weights, int n) {
    if (bias != null) {
      checkBiasType(bias, name, weights);
      int[] shape = bias.shape();
      require(
          Arrays.equals(shape, new int[] {n}),
          "%s has shape %s; expected [%d].",
          name,
          Arrays.toString(shape),
          n);
    }
  }

  /** Checks a weight (K, N) and a bias of N values. */
  public static Affine matrix(Tensor weight, @Nullable Tensor bias) {
    int n = Tensors.shapeWith(2, weight, "weight")[1];
    checkBias(bias, "bias", checkFloating(weight.elementType(), "weight"), n);
    return new Affine(weight, bias);
  }

  /** Checks and splits a weight (L, K, N) and a bias (L, width) or (L, 1, width). */
  public static List<Affine> experts(Tensor weight, @Nullable Tensor bias, int width) {
    int[] shape = Tensors.shapeWith(3, weight, "weight");
    int experts = shape[0];
    ElementType type = checkFloating(weight.elementType(), "weight");
    if (bias != null) {
      checkBiasType(bias, "bias", type);
      require(
          Arrays.equals(bias.shape(), new int[] {experts, width})
              || Arrays.equals(bias.shape(), new int[] {experts, 1, width}),
          "bias has shape %s; expected [%d, %d] or [%d, 1, %d].",
          Arrays.toString(bias.shape()),
          experts,
          width,
          experts,
          width);
    }
    List<Affine> layers = new ArrayList<>();
    for (int l = 0; l < experts; l++) {
      Tensor ownBias = bias == null ? null : bias.slice(l, l + 1).reshape(width);
      layers.add(new Affine(weight.slice(l, l + 1).reshape(shape[1], shape[2]), ownBias));
    }
    return layers;
  }

  /** Checks an x of shape (rows, k), and returns its number of rows. */
  public static int checkMatrix(Tensor x, ElementType type, int k) {
    int[] shape = Tensors.shapeWith(2, x, "x");
    checkType(x, "x", type);
    require(
        shape[1] == k,
        "x has shape %s, so K = %d; expected %d, as in the weight.",
        Arrays.toString(shape),
        shape[1],
        k);
    return shape[0];
  }

  /** Checks a tensor that is to receive a result of the given type and shape. */
  public static Tensor checkOutput(
      Tensor y, String name, ElementType type, int[] shape, List<Tensor> xs) {
    checkType(y, name, type);
    require(
        Span.hasShape(y, shape),
        "%s has shape %s; expected %s.",
        name,
        Arrays.toString(y.shape()),
        Arrays.toString(shape));
    require(
        xs.stream().noneMatch(x -> Span.of(x).overlaps(Span.of(y))),
        "%s overlaps another operand; expected memory of its own.",
        name);
    return y;
  }

  public static int checkShardType(int shardType) {
    require(shardType == 0 || shardType == 1, "shardType is %d; expected 0 or 1.", shardType);
    return shardType;
  }

  public static int checkSplitItem(int splitItem) {
    require(0 <= splitItem && splitItem <= 3, "splitItem is %d; expected 0, 1, 2 or 3.", splitItem);
    return splitItem;
  }

  /** Checks a mesh's shape, and returns its number of ranks. */
  public static int checkMesh(int ep, int tp) {
    require(
        ep >= 1 && tp >= 1 && (long) ep * tp <= Rank.MAX_RANKS,
        "The mesh is %d x %d; expected ep and tp of 1 or more, and at most %d ranks.",
        ep,
        tp,
        Rank.MAX_RANKS);
    return ep * tp;
  }

  /** Returns an immutable copy of the list, and refuses nulls. */
  public static List<Tensor> copyOf(List<Tensor> tensors, String name) {
    for (int i = 0; i < Checks.present(tensors, name).size(); i++) {
      Checks.present(tensors.get(i), name + "[" + i + "]");
    }
    return List.copyOf(tensors);
  }
}
