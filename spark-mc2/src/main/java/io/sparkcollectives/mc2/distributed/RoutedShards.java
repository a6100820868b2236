package io.sparkcollectives.mc2.distributed;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.AllToAllVGroupedMatMul;
import io.sparkcollectives.mc2.GroupedMatMulAllToAllV;
import io.sparkcollectives.mc2.Routing;
import io.sparkcollectives.mc2.internal.frame.ShardOperator;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;

/**
 * {@link AllToAllVGroupedMatMul} or {@link GroupedMatMulAllToAllV} on RDDs. Partition r of each has
 * one element, that of rank r, and so has the result.
 */
public final class RoutedShards implements Serializable {
  private static final long serialVersionUID = 1;

  enum Form implements ShardOperator.Call {
    THERE,
    BACK;

    /** The end of the gang frees the operator. */
    @Override
    public List<Tensor> run(
        Communicator comm, List<Tensor> x, List<Tensor> weights, List<Tensor> biases) {
      require(
          !x.isEmpty(), "This rank's partition of x or of counts has 0 items; expected 1 in each.");
      Routing routing = Routing.of(comm, x.get(1).toIntArray());
      return List.of(
          this == THERE
              ? Shards.prepare(AllToAllVGroupedMatMul.on(comm), weights, biases)
                  .run(x.get(0), routing)
              : Shards.prepare(GroupedMatMulAllToAllV.on(comm), weights, biases)
                  .run(x.get(0), routing));
    }
  }

  private final Shards shards;
  private final Form form;

  RoutedShards(Shards shards, Form form) {
    this.shards = shards;
    this.form = form;
  }

  public RoutedShards bias(JavaRDD<Tensor> biases) {
    return new RoutedShards(shards.withBiases(biases), form);
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public RoutedShards option(String name, String value) {
    return new RoutedShards(shards.withOption(name, value), form);
  }

  /**
   * A lazy, ordinary RDD.
   *
   * @param counts what each rank gives {@link Routing#of}; the same for both directions
   */
  public JavaRDD<Tensor> transform(JavaRDD<Tensor> x, JavaRDD<int[]> counts) {
    String name = form == Form.THERE ? "allToAllVGroupedMatMul" : "groupedMatMulAllToAllV";
    return Shards.single(shards.transform(name, ShardOperator.withCounts(x, counts), form));
  }
}
