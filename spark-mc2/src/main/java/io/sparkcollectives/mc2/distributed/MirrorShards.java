package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.AllToAllAllGatherBatchMatMul;
import io.sparkcollectives.mc2.Mesh;
import io.sparkcollectives.mc2.internal.frame.ShardOperator;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;

/**
 * {@link AllToAllAllGatherBatchMatMul} on RDDs. Partition {@code p * tp + t} of each has one
 * element, the tensor of that rank, and so has the result.
 */
public final class MirrorShards implements Serializable {
  private static final long serialVersionUID = 1;

  record Form(
      int tp,
      int shardType,
      Activation activation,
      List<AllToAllAllGatherBatchMatMul.Output> outputs)
      implements ShardOperator.Call {
    @Override
    public List<Tensor> run(
        Communicator comm, List<Tensor> x, List<Tensor> weights, List<Tensor> biases) {
      try (AllToAllAllGatherBatchMatMul operator =
          AllToAllAllGatherBatchMatMul.on(Mesh.of(comm, comm.size() / tp, tp))
              .weight(weights.get(0))
              .bias(Shards.optional(biases))
              .shardType(shardType)
              .activation(activation)
              .prepare()) {
        return operator.run(x.get(0), outputs);
      }
    }
  }

  private final Shards shards;
  private final Form form;

  MirrorShards(Shards shards, Form form) {
    this.shards = shards;
    this.form = form;
  }

  public MirrorShards bias(JavaRDD<Tensor> biases) {
    return new MirrorShards(shards.withBiases(biases), form);
  }

  /** By default tp is 1, and ep the partitions of the weights. */
  public MirrorShards mesh(int ep, int tp) {
    return new MirrorShards(
        shards.withMesh(ep, tp), new Form(tp, form.shardType, form.activation, List.of()));
  }

  /** See {@link AllToAllAllGatherBatchMatMul.Builder#shardType}. */
  public MirrorShards shardType(int shardType) {
    return new MirrorShards(
        shards, new Form(form.tp, Operands.checkShardType(shardType), form.activation, List.of()));
  }

  public MirrorShards activation(Activation activation) {
    return new MirrorShards(
        shards,
        new Form(form.tp, form.shardType, Checks.present(activation, "activation"), List.of()));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public MirrorShards option(String name, String value) {
    return new MirrorShards(shards.withOption(name, value), form);
  }

  /** A lazy, ordinary RDD of y. */
  public JavaRDD<Tensor> transform(JavaRDD<Tensor> x) {
    return Shards.single(transform(x, List.of(AllToAllAllGatherBatchMatMul.Output.Y)));
  }

  /** Each rank's element lists the outputs that are asked for, in that order. */
  public JavaRDD<List<Tensor>> transform(
      JavaRDD<Tensor> x, List<AllToAllAllGatherBatchMatMul.Output> outputs) {
    Form asked =
        new Form(
            form.tp,
            form.shardType,
            form.activation,
            new ArrayList<>(Checks.present(outputs, "outputs")));
    return shards.transform("allToAllAllGatherBatchMatMul", ShardOperator.listed(x, "x"), asked);
  }
}
