package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.AllGatherMatMul;
import io.sparkcollectives.mc2.MatMulAllReduce;
import io.sparkcollectives.mc2.MatMulReduceScatter;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;

/**
 * {@link MatMulAllReduce}, {@link MatMulReduceScatter} or {@link AllGatherMatMul} on RDDs. Where
 * the ranks' products are summed, each rank's bias counts.
 */
public final class PlainShards extends ShardBuilder<PlainShards, Tensor> {
  private static final long serialVersionUID = 1;

  interface ShardRun extends Serializable {
    Tensor apply(ShardLauncher.Shards shards, Tensor x);
  }

  private final ShardRun run;

  PlainShards(String name, JavaRDD<Tensor> weights, ShardRun run) {
    super(name, weights);
    this.run = run;
  }

  /** Returns each rank's result, as a lazy RDD. */
  public JavaRDD<Tensor> transform(JavaRDD<Tensor> x) {
    ShardRun run = this.run;
    return single(launch(x, shards -> List.of(run.apply(shards, shards.x().get(0)))));
  }
}
