package io.sparkcollectives.blas.ascend;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.OperatorSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** What CANN's fused operators take. They are checked here, as some bad arguments crash CANN. */
final class Limits {
  private static final int WIDEST = 65_535;

  private final OperatorSpec operator;
  private final boolean a2;
  private final boolean a3;
  private final List<String> broken = new ArrayList<>();

  private Limits(OperatorSpec operator, Chip chip) {
    this.operator = operator;
    this.a2 = chip.isA2();
    this.a3 = chip.isA3();
  }

  static String function(OperatorSpec.Kind kind) {
    return switch (kind) {
      case GROUPED_MATMUL_ALL_REDUCE -> "aclnnGroupedMatMulAllReduce";
      case MATMUL_ALL_REDUCE -> "aclnnMatmulAllReduce";
      case MATMUL_REDUCE_SCATTER -> "aclnnMatmulReduceScatter";
      case ALL_GATHER_MATMUL -> "aclnnAllGatherMatmul";
      case BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL -> "aclnnBatchMatMulReduceScatterAlltoAll";
      case ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL -> "aclnnAlltoAllAllGatherBatchMatMul";
    };
  }

  /** The first limit that is broken, by ranks on so many machines. */
  static Optional<String> broken(
      OperatorSpec operator, ElementType type, Chip chip, long machines) {
    Limits limits = new Limits(operator, chip);
    limits.need(
        type == ElementType.FLOAT16 || type == ElementType.BFLOAT16, "FLOAT16 or BFLOAT16", type);
    switch (operator.kind()) {
      case GROUPED_MATMUL_ALL_REDUCE, MATMUL_ALL_REDUCE -> limits.checkAllReduce(type, chip);
      case MATMUL_REDUCE_SCATTER, ALL_GATHER_MATMUL -> limits.checkPlain(chip);
      case BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL, ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL ->
          limits.checkMesh(chip);
    }
    for (Affine layer : operator.layers()) {
      limits.need(
          layer.weight().size() > 0 && Math.max(layer.k(), layer.n()) <= WIDEST,
          "weights with sides of 1 to 65,535",
          layer.k() + " x " + layer.n());
    }
    limits.need(!chip.isA2() || machines == 1, "A2 chips in one machine", machines);
    return limits.broken.stream().findFirst();
  }

  private void checkAllReduce(ElementType type, Chip chip) {
    need(a2, "an A2 chip", chip);
    needRanks(0, 8, "devices");
    need(operator.layers().size() <= 64, "at most 64 groups", operator.layers().size());
    // It wants the bias in x's type, which would round ours.
    need(
        operator.kind() != OperatorSpec.Kind.MATMUL_ALL_REDUCE
            || type == ElementType.FLOAT16
            || !operator.isBiased(),
        "a bias of x's type",
        ElementType.FLOAT32);
  }

  private void checkPlain(Chip chip) {
    need(a2 || a3, "an A2 or A3 chip", chip);
    needRanks(0, a3 ? 32 : 8, "devices");
    int k = operator.layers().get(0).k();
    need(256 <= k && k < WIDEST, "K of 256 to 65,534", k);
    need(!operator.isBiased(), "no bias", "one");
  }

  private void checkMesh(Chip chip) {
    need(a3, "an A3 chip", chip);
    needRanks(0, 32, "ranks as ep");
    needRanks(1, 32, "ranks as tp");
    int local = operator.layers().size();
    need(1 <= local && local <= 32, "1 to 32 experts on each rank", local);
    need(
        local * operator.groups().get(0).size() <= 512,
        "at most 512 experts",
        local * operator.groups().get(0).size());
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
      broken.add("it needs " + limit + ", not " + found);
    }
  }
}
