package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.AllToAllAllGatherBatchMatMul;
import io.sparkcollectives.mc2.AllToAllAllGatherBatchMatMul.Output;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;

/** {@link AllToAllAllGatherBatchMatMul} on RDDs: the mirror of {@link BatchedShards}. */
public final class MirrorShards extends ShardBuilder<MirrorShards, Tensor> {
  private static final long serialVersionUID = 1;

  private int shardType;
  private Activation activation = Activation.NONE;

  MirrorShards(JavaRDD<Tensor> weights) {
    super("allToAllAllGatherBatchMatMul", weights);
  }

  /** Sets the mesh. By default tp is 1, and ep is the number of the weights' partitions. */
  public MirrorShards mesh(int ep, int tp) {
    return withMesh(ep, tp);
  }

  /** See {@link io.sparkcollectives.mc2.MeshOperatorBuilder#shardType}. */
  public MirrorShards shardType(int shardType) {
    return with(copy -> copy.shardType = Operands.checkShardType(shardType));
  }

  /** Sets the function that is applied after the bias; NONE by default. */
  public MirrorShards activation(Activation activation) {
    return with(copy -> copy.activation = Checks.present(activation, "activation"));
  }

  /** Returns each rank's y, as a lazy RDD. */
  public JavaRDD<Tensor> transform(JavaRDD<Tensor> x) {
    return single(transform(x, List.of(Output.Y)));
  }

  /** Returns the list of each rank's outputs, in the given order, as a lazy RDD. */
  public JavaRDD<List<Tensor>> transform(JavaRDD<Tensor> x, List<Output> outputs) {
    return launch(
        x, call(tp, shardType, activation, new ArrayList<>(Checks.present(outputs, "outputs"))));
  }

  private static ShardLauncher.ShardFunction call(
      int tp, int shardType, Activation activation, List<Output> outputs) {
    return shards -> {
      try (var operator =
          AllToAllAllGatherBatchMatMul.on(shards.mesh(tp))
              .weight(shards.weights().get(0))
              .bias(shards.bias())
              .shardType(shardType)
              .activation(activation)
              .prepare()) {
        return operator.run(shards.x().get(0), outputs);
      }
    };
  }
}
