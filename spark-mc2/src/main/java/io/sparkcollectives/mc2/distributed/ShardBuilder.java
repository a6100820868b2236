package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.ImmutableBuilder;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import java.io.Serializable;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.jspecify.annotations.Nullable;

/**
 * An immutable call of a fused operator on RDDs. Partition r of each RDD has one element, the shard
 * of rank r, and so has the result. The gang has one rank for each partition of the weights.
 *
 * @param <B> the builder's own class
 * @param <S> a shard: one tensor, or a list with a tensor for each group
 */
public abstract class ShardBuilder<B extends ShardBuilder<B, S>, S> extends ImmutableBuilder<B>
    implements Serializable {
  private static final long serialVersionUID = 1;

  private final String name;
  private final JavaRDD<S> weights;
  @Nullable JavaRDD<S> biases;
  GangRequest request = GangRequest.DEFAULT;
  int tp = 1;

  ShardBuilder(String name, JavaRDD<S> weights) {
    this.name = name;
    this.weights = Checks.present(weights, "weights");
  }

  /** Sets each rank's bias, shaped as the operator's builder on one rank takes it. */
  public B bias(JavaRDD<S> biases) {
    return with(copy -> copy.biases = Checks.present(biases, "biases"));
  }

  /** Overrides the setting {@code spark.collectives.<name>} for this call. */
  public B option(String name, String value) {
    return with(copy -> copy.request = request.withOption(name, value));
  }

  B withMesh(int ep, int tp) {
    return with(
        copy -> {
          copy.request = request.withMesh(Operands.checkMesh(ep, tp));
          copy.tp = tp;
        });
  }

  JavaRDD<List<Tensor>> launch(JavaRDD<?> x, ShardLauncher.ShardFunction call) {
    Stream<JavaRDD<?>> inputs = Stream.of(Checks.present(x, "x"), weights, biases);
    return ShardLauncher.launch(
        "Mc2." + name, request, inputs.filter(Objects::nonNull).toList(), call);
  }

  static JavaRDD<Tensor> single(JavaRDD<List<Tensor>> results) {
    return results.map(shard -> shard.get(0));
  }
}
