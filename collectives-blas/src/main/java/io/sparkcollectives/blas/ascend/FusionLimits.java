package io.sparkcollectives.blas.ascend;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.OperatorSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** The limits of CANN's fused operators. We check them first, as some bad arguments crash CANN. */
final class FusionLimits {
  private static final int MAX_SIDE = 65_535;

  private final OperatorSpec operator;
  private final AscendChip chip;
  private final List<String> exceeded = new ArrayList<>();

  private FusionLimits(OperatorSpec operator, AscendChip chip) {
    this.operator = operator;
    this.chip = chip;
  }

  /** The name of the aclnn function for an operator. */
  static String function(OperatorSpec.OperatorKind kind) {
    return switch (kind) {
      case GROUPED_MATMUL_ALL_REDUCE -> "aclnnGroupedMatMulAllReduce";
      case MATMUL_ALL_REDUCE -> "aclnnMatmulAllReduce";
      case MATMUL_REDUCE_SCATTER -> "aclnnMatmulReduceScatter";
      case ALL_GATHER_MATMUL -> "aclnnAllGatherMatmul";
      case BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL -> "aclnnBatchMatMulReduceScatterAlltoAll";
      case ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL -> "aclnnAlltoAllAllGatherBatchMatMul";
    };
  }

  /** Describes the first limit that the operator exceeds, with its ranks on that many machines. */
  static Optional<String> firstExceeded(
      OperatorSpec operator, ElementType type, AscendChip chip, long machines) {
    FusionLimits limits = new FusionLimits(operator, chip);
    limits.need(
        type == ElementType.FLOAT16 || type == ElementType.BFLOAT16, "FLOAT16 or BFLOAT16", type);
    switch (operator.kind()) {
      case GROUPED_MATMUL_ALL_REDUCE, MATMUL_ALL_REDUCE -> limits.checkAllReduce(type);
      case MATMUL_REDUCE_SCATTER, ALL_GATHER_MATMUL -> limits.checkScatterOrGather();
      case BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL, ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL ->
          limits.checkMesh();
    }
    for (Affine layer : operator.layers()) {
      limits.need(
          layer.weight().size() > 0 && Math.max(layer.k(), layer.n()) <= MAX_SIDE,
          "weights with sides of 1 to 65,535",
          layer.k() + " x " + layer.n());
    }
    limits.need(!chip.isA2() || machines == 1, "A2 chips in one machine", machines);
    return limits.exceeded.stream().findFirst();
  }

  private void checkAllReduce(ElementType type) {
    need(chip.isA2(), "an A2 chip", chip);
    needRanks(0, 8, "devices");
    need(operator.layers().size() <= 64, "at most 64 groups", operator.layers().size());
    if (operator.kind() == OperatorSpec.OperatorKind.MATMUL_ALL_REDUCE && operator.isBiased()) {
      // CANN wants this bias in x's type, and bfloat16 would round our float32 values.
      need(type == ElementType.FLOAT16, "a bias of x's type", ElementType.FLOAT32);
    }
  }

  private void checkScatterOrGather() {
    need(chip.isA2() || chip.isA3(), "an A2 or A3 chip", chip);
    needRanks(0, chip.isA3() ? 32 : 8, "devices");
    int k = operator.layers().get(0).k();
    need(256 <= k && k < MAX_SIDE, "K of 256 to 65,534", k);
    need(!operator.isBiased(), "no bias", "one");
  }

  private void checkMesh() {
    need(chip.isA3(), "an A3 chip", chip);
    needRanks(0, 32, "ranks as ep");
    needRanks(1, 32, "ranks as tp");
    int local = operator.layers().size();
    need(1 <= local && local <= 32, "1 to 32 experts on each rank", local);
    int experts = local * operator.groups().get(0).size();
    need(experts <= 512, "at most 512 experts", experts);
  }

  private void needRanks(int group, int most, String what) {
    int size = operator.groups().get(group).size();
    need(
        2 <= size && size <= most && Integer.bitCount(size) == 1,
        "a power of two from 2 to " + most + " " + what,
        size);
  }

  private void need(boolean holds, String limit, Object found) {
    if (!holds) {
      exceeded.add("it needs " + limit + ", not " + found);
    }
  }
}
