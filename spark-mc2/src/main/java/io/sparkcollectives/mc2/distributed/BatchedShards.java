package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.Request;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.BatchMatMulReduceScatterAllToAll;
import io.sparkcollectives.mc2.Mesh;
import io.sparkcollectives.mc2.internal.frame.ShardOperator;
import io.sparkcollectives.mc2.internal.pipeline.Operands;
import java.util.Collections;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.jspecify.annotations.Nullable;

/**
 * {@link BatchMatMulReduceScatterAllToAll} on RDDs. Partition {@code p * tp + t} of each has one
 * element, the tensor of that rank, and so has the result.
 */
public final class BatchedShards {
  private record Form(int tp, int shardType) implements ShardOperator.Call {
    @Override
    public List<Tensor> run(
        Communicator comm, List<Tensor> x, List<Tensor> weights, List<Tensor> biases) {
      try (BatchMatMulReduceScatterAllToAll operator =
          BatchMatMulReduceScatterAllToAll.on(Mesh.of(comm, comm.size() / tp, tp))
              .weight(weights.get(0))
              .bias(biases.isEmpty() ? null : biases.get(0))
              .shardType(shardType)
              .prepare()) {
        return List.of(operator.run(x.get(0)));
      }
    }
  }

  private final JavaRDD<Tensor> weights;
  private final @Nullable JavaRDD<Tensor> biases;
  private final Request request;
  private final Form form;

  BatchedShards(JavaRDD<Tensor> weights) {
    this(weights, null, Request.DEFAULT, new Form(1, 0));
  }

  private BatchedShards(
      JavaRDD<Tensor> weights, @Nullable JavaRDD<Tensor> biases, Request request, Form form) {
    this.weights = weights;
    this.biases = biases;
    this.request = request;
    this.form = form;
  }

  public BatchedShards bias(JavaRDD<Tensor> biases) {
    return new BatchedShards(weights, Checks.present(biases, "biases"), request, form);
  }

  /** By default tp is 1, and ep the partitions of the weights. */
  public BatchedShards mesh(int ep, int tp) {
    return new BatchedShards(
        weights,
        biases,
        request.withRanks(Operands.checkMesh(ep, tp)),
        new Form(tp, form.shardType));
  }

  /** See {@link BatchMatMulReduceScatterAllToAll.Builder#shardType}. */
  public BatchedShards shardType(int shardType) {
    return new BatchedShards(
        weights, biases, request, new Form(form.tp, Operands.checkShardType(shardType)));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public BatchedShards option(String name, String value) {
    return new BatchedShards(weights, biases, request.withOption(name, value), form);
  }

  /** A lazy, ordinary RDD. */
  public JavaRDD<Tensor> transform(JavaRDD<Tensor> x) {
    return ShardOperator.transform(
            "Mc2.batchMatMulReduceScatterAllToAll",
            request,
            listed(Checks.present(x, "x")),
            listed(weights),
            biases == null ? null : listed(biases),
            form)
        .map(shard -> shard.get(0));
  }

  private static JavaRDD<List<Tensor>> listed(JavaRDD<Tensor> shards) {
    return shards.map(Collections::singletonList);
  }
}
