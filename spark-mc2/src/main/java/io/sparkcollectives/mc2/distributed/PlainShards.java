package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.AllGatherMatMul;
import io.sparkcollectives.mc2.MatMulAllReduce;
import io.sparkcollectives.mc2.MatMulReduceScatter;
import io.sparkcollectives.mc2.internal.frame.ShardOperator;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;

/**
 * {@link MatMulAllReduce}, {@link MatMulReduceScatter} or {@link AllGatherMatMul} on RDDs.
 * Partition r of each has one element, the tensor of rank r, and so has the result.
 */
public final class PlainShards implements Serializable {
  private static final long serialVersionUID = 1;

  enum Form implements ShardOperator.Call {
    ALL_REDUCE("matMulAllReduce"),
    REDUCE_SCATTER("matMulReduceScatter"),
    ALL_GATHER("allGatherMatMul");

    private final String label;

    Form(String label) {
      this.label = label;
    }

    /** The end of the gang frees the operator. */
    @Override
    public List<Tensor> run(
        Communicator comm, List<Tensor> x, List<Tensor> weights, List<Tensor> biases) {
      return List.of(
          switch (this) {
            case ALL_REDUCE ->
                Shards.prepare(MatMulAllReduce.on(comm), weights, biases).run(x.get(0));
            case REDUCE_SCATTER ->
                Shards.prepare(MatMulReduceScatter.on(comm), weights, biases).run(x.get(0));
            case ALL_GATHER ->
                Shards.prepare(AllGatherMatMul.on(comm), weights, biases).run(x.get(0));
          });
    }
  }

  private final Shards shards;
  private final Form form;

  PlainShards(Shards shards, Form form) {
    this.shards = shards;
    this.form = form;
  }

  /** Where products are summed, each rank's bias counts. */
  public PlainShards bias(JavaRDD<Tensor> biases) {
    return new PlainShards(shards.withBiases(biases), form);
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public PlainShards option(String name, String value) {
    return new PlainShards(shards.withOption(name, value), form);
  }

  /** A lazy, ordinary RDD. */
  public JavaRDD<Tensor> transform(JavaRDD<Tensor> x) {
    return Shards.single(shards.transform(form.label, ShardOperator.listed(x, "x"), form));
  }
}
