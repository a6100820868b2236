package io.sparkcollectives.mc2.distributed;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.mc2.Mesh;
import io.sparkcollectives.mc2.OperatorBuilder;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/** Runs a rank-level operator in a gang, on RDDs that have one shard in each partition. */
final class ShardLauncher {
  private static final List<String> NAMES = List.of("x", "weights", "biases");

  /** One rank's operands. {@code biases} is empty if there are none. */
  record Shards(Communicator comm, List<Tensor> x, List<Tensor> weights, List<Tensor> biases) {
    @Nullable Tensor bias() {
      return biases.isEmpty() ? null : biases.get(0);
    }

    Mesh mesh(int tp) {
      return Mesh.of(comm, comm.size() / tp, tp);
    }

    /** The end of the gang frees the operator. */
    <O> O prepare(Function<Communicator, OperatorBuilder<O>> operator) {
      return operator.apply(comm).weight(weights.get(0)).bias(bias()).prepare();
    }
  }

  interface ShardFunction extends Serializable {
    List<Tensor> run(Shards shards);
  }

  private ShardLauncher() {}

  /** The inputs are x, the weights and perhaps the biases. A shard is a tensor or a list. */
  static JavaRDD<List<Tensor>> launch(
      String name, GangRequest request, List<JavaRDD<?>> inputs, ShardFunction call) {
    int ranks =
        request.ranks() > 0 ? request.ranks() : Math.max(1, inputs.get(1).getNumPartitions());
    for (int i = 0; i < inputs.size(); i++) {
      checkPartitions(inputs.get(i), NAMES.get(i), ranks);
    }
    Placement<List<Tensor>, Iterator<List<Tensor>>> placement =
        (x, placer) -> {
          List<RDD<List<Tensor>>> placed = new ArrayList<>();
          for (JavaRDD<?> input : inputs) {
            String role = NAMES.get(placed.size());
            JavaRDD<List<Tensor>> shards = input.map(ShardLauncher::asList);
            if (!placer.fits(shards.rdd())) {
              JavaRDD<Tensor> tensors =
                  shards.flatMap(shard -> flatten(Operands.copyOf(shard, role)));
              shards = placer.tensorsInOrder(tensors).mapPartitions(ShardLauncher::regroup);
            }
            placed.add(shards.rdd());
          }
          return Placement.zip(placed);
        };
    return GangJob.on(inputs.get(0).map(ShardLauncher::asList).rdd())
        .named(name)
        .requested(request.ranks() > 0 ? request : request.withRanks(ranks))
        .place(placement)
        .lazyTensors((comm, partitions) -> flatten(call.run(read(comm, partitions.iterator()))))
        .mapPartitions(ShardLauncher::regroup);
  }

  static void checkPartitions(JavaRDD<?> shards, String name, int ranks) {
    int found = shards.getNumPartitions();
    require(
        found == ranks,
        "%s has %d partitions; expected %d, one for each rank.",
        name,
        found,
        ranks);
  }

  @SuppressWarnings("unchecked")
  private static List<Tensor> asList(Object shard) {
    return shard instanceof List ? (List<Tensor>) shard : Collections.singletonList((Tensor) shard);
  }

  private static Shards read(Communicator comm, Iterator<Iterator<List<Tensor>>> partitions) {
    return new Shards(
        comm,
        only(partitions.next(), "x"),
        only(partitions.next(), "weights"),
        partitions.hasNext() ? only(partitions.next(), "biases") : List.of());
  }

  private static List<Tensor> only(Iterator<List<Tensor>> shards, String name) {
    require(shards.hasNext(), "This rank's partition of %s has 0 shards; expected 1.", name);
    List<Tensor> shard = shards.next();
    require(!shards.hasNext(), "This rank's partition of %s has several shards; expected 1.", name);
    return shard;
  }

  /** A list travels as the number of its tensors, and then the tensors. */
  private static Iterator<Tensor> flatten(List<Tensor> shard) {
    return concat(singletonIterator(Tensor.of(new int[] {shard.size()})), shard.iterator());
  }

  private static Iterator<List<Tensor>> regroup(Iterator<Tensor> tensors) {
    return transform(
        tensors,
        count ->
            IntStream.range(0, count.toIntArray()[0])
                .mapToObj(i -> tensors.next())
                .collect(Collectors.toCollection(ArrayList::new)));
  }
}
