package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.BatchMatMulReduceScatterAllToAll;
import io.sparkcollectives.mc2.Mesh;
import io.sparkcollectives.mc2.internal.frame.ShardOperator;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;

/**
 * {@link BatchMatMulReduceScatterAllToAll} on RDDs. Partition {@code p * tp + t} of each has one
 * element, the tensor of that rank, and so has the result.
 */
public final class BatchedShards implements Serializable {
  private static final long serialVersionUID = 1;

  record Form(int tp, int shardType) implements ShardOperator.Call {
    @Override
    public List<Tensor> run(
        Communicator comm, List<Tensor> x, List<Tensor> weights, List<Tensor> biases) {
      try (BatchMatMulReduceScatterAllToAll operator =
          BatchMatMulReduceScatterAllToAll.on(Mesh.of(comm, comm.size() / tp, tp))
              .weight(weights.get(0))
              .bias(Shards.optional(biases))
              .shardType(shardType)
              .prepare()) {
        return List.of(operator.run(x.get(0)));
      }
    }
  }

  private final Shards shards;
  private final Form form;

  BatchedShards(Shards shards, Form form) {
    this.shards = shards;
    this.form = form;
  }

  public BatchedShards bias(JavaRDD<Tensor> biases) {
    return new BatchedShards(shards.withBiases(biases), form);
  }

  /** By default tp is 1, and ep the partitions of the weights. */
  public BatchedShards mesh(int ep, int tp) {
    return new BatchedShards(shards.withMesh(ep, tp), new Form(tp, form.shardType));
  }

  /** See {@link BatchMatMulReduceScatterAllToAll.Builder#shardType}. */
  public BatchedShards shardType(int shardType) {
    return new BatchedShards(shards, new Form(form.tp, Operands.checkShardType(shardType)));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public BatchedShards option(String name, String value) {
    return new BatchedShards(shards.withOption(name, value), form);
  }

  /** A lazy, ordinary RDD. */
  public JavaRDD<Tensor> transform(JavaRDD<Tensor> x) {
    return Shards.single(
        shards.transform("batchMatMulReduceScatterAllToAll", ShardOperator.listed(x, "x"), form));
  }
}
