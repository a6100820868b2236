package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.mc2.OperatorBuilder;
import io.sparkcollectives.mc2.internal.frame.ShardOperator;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.jspecify.annotations.Nullable;

/** What the builders on RDDs of single tensors share. */
record Shards(
    JavaRDD<List<Tensor>> weights, @Nullable JavaRDD<List<Tensor>> biases, GangRequest request)
    implements Serializable {
  static Shards of(JavaRDD<Tensor> weights) {
    return new Shards(ShardOperator.listed(weights, "weights"), null, GangRequest.DEFAULT);
  }

  Shards withBiases(JavaRDD<Tensor> given) {
    return new Shards(weights, ShardOperator.listed(given, "biases"), request);
  }

  Shards withMesh(int ep, int tp) {
    return new Shards(weights, biases, request.withMesh(Operands.checkMesh(ep, tp)));
  }

  Shards withOption(String name, String value) {
    return new Shards(weights, biases, request.withOption(name, value));
  }

  JavaRDD<List<Tensor>> transform(String name, JavaRDD<List<Tensor>> x, ShardOperator.Call call) {
    return ShardOperator.transform("Mc2." + name, request, x, weights, biases, call);
  }

  static JavaRDD<Tensor> single(JavaRDD<List<Tensor>> results) {
    return results.map(shard -> shard.get(0));
  }

  static @Nullable Tensor optional(List<Tensor> biases) {
    return biases.isEmpty() ? null : biases.get(0);
  }

  static <O> O prepare(OperatorBuilder<O> builder, List<Tensor> weights, List<Tensor> biases) {
    return builder.weight(weights.get(0)).bias(optional(biases)).prepare();
  }
}
