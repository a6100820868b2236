package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.spi.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.spi.Checks;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.TensorBytes;
import io.sparkcollectives.spi.spark.Gang;
import io.sparkcollectives.spi.spark.GangFunction;
import io.sparkcollectives.spi.spark.GangRequest;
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
    Gang gang = (request.ranks() > 0 ? request : request.withRanks(ranks)).gang(label, x.rdd());
    List<RDD<List<Tensor>>> inputs =
        new ArrayList<>(List.of(place(x, "x", gang).rdd(), place(weights, "weights", gang).rdd()));
    if (biases != null) {
      inputs.add(place(biases, "biases", gang).rdd());
    }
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
    return gang.launchTensors(gang.zip(inputs), body).mapPartitions(ShardOperator::read);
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
            Iterators.from(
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

  private static JavaRDD<List<Tensor>> place(JavaRDD<List<Tensor>> shards, String name, Gang gang) {
    if (gang.fits(shards.rdd())) {
      return shards;
    }
    RDD<byte[]> chunks = shards.flatMap(shard -> write(Operands.copyOf(shard, name))).rdd();
    return gang.inOrder(chunks).toJavaRDD().mapPartitions(ShardOperator::read);
  }

  private static List<Tensor> only(Iterator<List<Tensor>> shards, String name) {
    require(shards.hasNext(), "This rank's partition of %s has 0 shards; expected 1.", name);
    List<Tensor> shard = shards.next();
    require(!shards.hasNext(), "This rank's partition of %s has several shards; expected 1.", name);
    return shard;
  }

  private static Iterator<byte[]> write(List<Tensor> shard) {
    return Iterators.flatMap(counted(shard), TensorBytes::write);
  }

  /** The number of the tensors, and then the tensors. */
  private static Iterator<Tensor> counted(List<Tensor> shard) {
    return Iterators.concat(Iterators.of(Tensor.of(new int[] {shard.size()})), shard.iterator());
  }

  private static Iterator<List<Tensor>> read(Iterator<byte[]> chunks) {
    return Iterators.from(
        () -> {
          if (!chunks.hasNext()) {
            return null;
          }
          List<Tensor> shard = new ArrayList<>();
          for (int left = TensorBytes.read(chunks).toIntArray()[0]; left > 0; left--) {
            shard.add(TensorBytes.read(chunks));
          }
          return shard;
        });
  }
}
