package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.spi.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.Tensors;
import io.sparkcollectives.spi.spark.Frames;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** One rank's part of the weights and biases, and the shuffle that brings it there. */
final class Shard {
  /** Stands for the row number of a bias. */
  private static final int BIAS = -1;

  private static final int HEADER_BYTES = 2 * Integer.BYTES;

  private final @Nullable Tensor[] weights;
  private final @Nullable Tensor[] biases;

  /** Each weight row goes to the one rank that holds it, as (group, row, values). */
  static JavaRDD<Tuple2<Integer, byte[]>> address(
      Parameters weights, @Nullable Parameters biases, ShardingSpec sharding) {
    JavaPairRDD<Integer, byte[]> addressed = address(weights, sharding);
    return (biases == null ? addressed : addressed.union(address(biases, sharding)))
        .rdd()
        .toJavaRDD();
  }

  private static JavaPairRDD<Integer, byte[]> address(
      Parameters parameters, ShardingSpec sharding) {
    Parameters.Reader reader = parameters.reader();
    boolean bias = reader.rowType() == null;
    return Frames.read(parameters.table())
        .flatMapToPair(
            row -> {
              Parameters.Entry entry = reader.read(row);
              int group = sharding.groups().indexOf(entry.group());
              require(
                  group >= 0 && entry.values().length() == sharding.groups().ns()[group],
                  "%s",
                  changed("group " + entry.group()));
              byte[] bytes =
                  new byte[HEADER_BYTES + entry.values().length() * typeOf(bias, sharding).bytes()];
              entry
                  .values()
                  .copyTo(
                      Span.view(
                          typeOf(bias, sharding),
                          ByteBuffer.wrap(bytes).putInt(group).putInt(bias ? BIAS : entry.row())));
              return IntStream.range(0, sharding.ranks())
                  .filter(
                      rank ->
                          bias
                              ? sharding.layout().holdsBias(rank, group)
                              : sharding.layout().inputs(rank, group).contains(entry.row()))
                  .mapToObj(rank -> new Tuple2<>(rank, bytes))
                  .iterator();
            });
  }

  private static ElementType typeOf(boolean bias, ShardingSpec sharding) {
    return bias ? Operands.biasType(sharding.type()) : sharding.type();
  }

  private static String changed(String where) {
    return "The weights or biases differ from when transform checked them, in "
        + where
        + "; expected the same rows on every read.";
  }

  Shard(Iterator<byte[]> arriving, ShardingSpec sharding, Communicator comm) {
    int rank = comm.rank();
    Groups groups = sharding.groups();
    Rank.of(comm)
        .reserveHeap(
            IntStream.range(0, groups.count())
                    .mapToLong(
                        g -> (long) sharding.layout().inputs(rank, g).count() * groups.ns()[g])
                    .sum()
                * sharding.type().bytes(),
            "Loading rank " + rank + "'s share of the weights",
            "use more executors, or a 16-bit elementType");
    weights = new Tensor[groups.count()];
    biases = new Tensor[groups.count()];
    Arrays.setAll(
        weights,
        g ->
            Tensor.zeros(
                sharding.type(), sharding.layout().inputs(rank, g).count(), groups.ns()[g]));
    int[] filled = new int[groups.count()];
    while (arriving.hasNext()) {
      ByteBuffer bytes = ByteBuffer.wrap(arriving.next());
      int group = bytes.getInt();
      int row = bytes.getInt();
      Span values = Span.view(typeOf(row == BIAS, sharding), bytes);
      if (row == BIAS) {
        biases[group] = Tensors.of(values);
      } else {
        int at = (row - sharding.layout().inputs(rank, group).from()) * values.count();
        values.copyTo(0, Tensors.span(requireNonNull(weights[group])), at, values.count());
        filled[group]++;
      }
    }
    for (int g = 0; g < groups.count(); g++) {
      boolean biased = groups.biased() && sharding.layout().holdsBias(rank, g);
      require(
          filled[g] == sharding.layout().inputs(rank, g).count() && biased == (biases[g] != null),
          "%s",
          changed("group " + groups.keys().get(g)));
    }
  }

  /** Lets go of it, so that the heap does not hold what the device has copied. */
  Tensor takeWeight(int group) {
    Tensor weight = requireNonNull(weights[group]);
    weights[group] = null;
    return weight;
  }

  @Nullable Tensor bias(int group) {
    return biases[group];
  }
}
