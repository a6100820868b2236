package io.sparkcollectives.mc2.internal.frame;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangFunction;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.placement.Placer;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/** Runs a rank-level operator on RDDs that have one shard in each partition. */
public final class ShardOperator {
  /** One rank's call. {@code biases} is empty if there are none. */
  public interface Call extends Serializable {
    List<Tensor> run(Communicator comm, List<Tensor> x, List<Tensor> weights, List<Tensor> biases);
  }

  private ShardOperator() {}

  /** The number of ranks is that of the request, or else of the weights' partitions. */
  public static JavaRDD<List<Tensor>> transform(
      String label,
      GangRequest request,
      JavaRDD<List<Tensor>> x,
      JavaRDD<List<Tensor>> weights,
      @Nullable JavaRDD<List<Tensor>> biases,
      Call call) {
    int ranks = request.ranks() > 0 ? request.ranks() : Math.max(1, weights.getNumPartitions());
    checkPartitions(x, "x", ranks);
    checkPartitions(weights, "weights", ranks);
    if (biases != null) {
      checkPartitions(biases, "biases", ranks);
    }
    Placement<List<Tensor>, Iterator<List<Tensor>>> placement =
        (shards, placer) -> {
          List<RDD<List<Tensor>>> inputs =
              new ArrayList<>(List.of(place(x, "x", placer), place(weights, "weights", placer)));
          if (biases != null) {
            inputs.add(place(biases, "biases", placer));
          }
          return Placement.zip(inputs);
        };
    GangFunction<Iterator<List<Tensor>>, Tensor> body =
        (comm, items) -> {
          Iterator<Iterator<List<Tensor>>> each = items.iterator();
          return counted(
              call.run(
                  comm,
                  only(each.next(), "x"),
                  only(each.next(), "weights"),
                  each.hasNext() ? only(each.next(), "biases") : List.of()));
        };
    return GangJob.on(x.rdd())
        .named(label)
        .requested(request.ranks() > 0 ? request : request.withRanks(ranks))
        .place(placement)
        .lazyTensors(body)
        .mapPartitions(ShardOperator::read);
  }

  /** Each shard as a list of one. */
  public static JavaRDD<List<Tensor>> listed(JavaRDD<Tensor> shards, String name) {
    return Checks.present(shards, name).map(Collections::singletonList);
  }

  /** Each shard of x, followed by its rank's counts. */
  public static JavaRDD<List<Tensor>> withCounts(JavaRDD<Tensor> x, JavaRDD<int[]> counts) {
    checkPartitions(
        Checks.present(counts, "counts"), "counts", Checks.present(x, "x").getNumPartitions());
    // An item without its partner gives an empty list, for the rank to report: Spark would retry
    // here.
    return x.zipPartitions(
        counts,
        (shards, numbers) ->
            Generator.iterator(
                () -> {
                  List<Tensor> both = new ArrayList<>();
                  if (shards.hasNext() && numbers.hasNext()) {
                    both.add(shards.next());
                    both.add(Tensor.of(numbers.next()));
                  } else if (shards.hasNext() || numbers.hasNext()) {
                    (shards.hasNext() ? shards : numbers).next();
                  } else {
                    return null;
                  }
                  return both;
                }));
  }

  private static void checkPartitions(JavaRDD<?> shards, String name, int ranks) {
    require(
        shards.getNumPartitions() == ranks,
        "%s has %d partitions; expected %d, one for each rank.",
        name,
        shards.getNumPartitions(),
        ranks);
  }

  private static RDD<List<Tensor>> place(JavaRDD<List<Tensor>> shards, String name, Placer ranks) {
    if (ranks.fits(shards.rdd())) {
      return shards.rdd();
    }
    return ranks
        .tensorsInOrder(shards.flatMap(shard -> counted(Operands.copyOf(shard, name))))
        .mapPartitions(ShardOperator::read)
        .rdd();
  }

  private static List<Tensor> only(Iterator<List<Tensor>> shards, String name) {
    require(shards.hasNext(), "This rank's partition of %s has 0 shards; expected 1.", name);
    List<Tensor> shard = shards.next();
    require(!shards.hasNext(), "This rank's partition of %s has several shards; expected 1.", name);
    return shard;
  }

  /** The number of the tensors, and then the tensors. */
  private static Iterator<Tensor> counted(List<Tensor> shard) {
    return concat(singletonIterator(Tensor.of(new int[] {shard.size()})), shard.iterator());
  }

  private static Iterator<List<Tensor>> read(Iterator<Tensor> tensors) {
    return Generator.iterator(
        () -> {
          if (!tensors.hasNext()) {
            return null;
          }
          List<Tensor> shard = new ArrayList<>();
          for (int left = tensors.next().toIntArray()[0]; left > 0; left--) {
            shard.add(tensors.next());
          }
          return shard;
        });
  }
}
