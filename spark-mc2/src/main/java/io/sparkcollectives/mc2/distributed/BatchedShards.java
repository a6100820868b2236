package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.BatchMatMulReduceScatterAllToAll;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;

/** {@link BatchMatMulReduceScatterAllToAll} on RDDs. Rank {@code p * tp + t} has that partition. */
public final class BatchedShards extends ShardBuilder<BatchedShards, Tensor> {
  private static final long serialVersionUID = 1;

  private int shardType;

  BatchedShards(JavaRDD<Tensor> weights) {
    super("batchMatMulReduceScatterAllToAll", weights);
  }

  /** Sets the mesh. By default tp is 1, and ep is the number of the weights' partitions. */
  public BatchedShards mesh(int ep, int tp) {
    return withMesh(ep, tp);
  }

  /** See {@link io.sparkcollectives.mc2.MeshOperatorBuilder#shardType}. */
  public BatchedShards shardType(int shardType) {
    return with(copy -> copy.shardType = Operands.checkShardType(shardType));
  }

  /** Returns each rank's result, as a lazy RDD. */
  public JavaRDD<Tensor> transform(JavaRDD<Tensor> x) {
    return single(launch(x, call(tp, shardType)));
  }

  private static ShardLauncher.ShardFunction call(int tp, int shardType) {
    return shards -> {
      try (var operator =
          BatchMatMulReduceScatterAllToAll.on(shards.mesh(tp))
              .weight(shards.weights().get(0))
              .bias(shards.bias())
              .shardType(shardType)
              .prepare()) {
        return List.of(operator.run(shards.x().get(0)));
      }
    };
  }
}
