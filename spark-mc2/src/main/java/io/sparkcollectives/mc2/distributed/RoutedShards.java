package io.sparkcollectives.mc2.distributed;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.AllToAllVGroupedMatMul;
import io.sparkcollectives.mc2.GroupedMatMulAllToAllV;
import io.sparkcollectives.mc2.Routing;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;

/** {@link AllToAllVGroupedMatMul} or {@link GroupedMatMulAllToAllV} on RDDs. */
public final class RoutedShards extends ShardBuilder<RoutedShards, Tensor> {
  private static final long serialVersionUID = 1;

  private final boolean toExperts;

  RoutedShards(JavaRDD<Tensor> weights, boolean toExperts) {
    super(toExperts ? "allToAllVGroupedMatMul" : "groupedMatMulAllToAllV", weights);
    this.toExperts = toExperts;
  }

  /**
   * Returns each rank's result, as a lazy RDD.
   *
   * @param counts each rank's argument of {@link Routing#of}; the same for both operators
   */
  public JavaRDD<Tensor> transform(JavaRDD<Tensor> x, JavaRDD<int[]> counts) {
    ShardLauncher.checkPartitions(
        Checks.present(counts, "counts"), "counts", Checks.present(x, "x").getNumPartitions());
    boolean toExperts = this.toExperts;
    return single(
        launch(x.zipPartitions(counts, RoutedShards::pair), shards -> run(shards, toExperts)));
  }

  /** An item without a partner becomes an empty list. Throwing here would make Spark retry. */
  private static Iterator<List<Tensor>> pair(Iterator<Tensor> xs, Iterator<int[]> counts) {
    return Generator.iterator(
        () -> {
          if (xs.hasNext() && counts.hasNext()) {
            return Arrays.asList(xs.next(), Tensor.of(counts.next()));
          } else if (xs.hasNext() || counts.hasNext()) {
            (xs.hasNext() ? xs : counts).next();
            return new ArrayList<>();
          }
          return null;
        });
  }

  private static List<Tensor> run(ShardLauncher.Shards shards, boolean toExperts) {
    List<Tensor> x = shards.x();
    require(
        !x.isEmpty(), "This rank's partition of x or of counts has 0 items; expected 1 in each.");
    Routing routing = Routing.of(shards.comm(), x.get(1).toIntArray());
    return List.of(
        toExperts
            ? shards.prepare(AllToAllVGroupedMatMul::on).run(x.get(0), routing)
            : shards.prepare(GroupedMatMulAllToAllV::on).run(x.get(0), routing));
  }
}
