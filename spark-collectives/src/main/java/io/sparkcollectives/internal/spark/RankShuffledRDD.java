package io.sparkcollectives.internal.spark;

import java.io.Serializable;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.JavaFutureActionWrapper;
import org.apache.spark.Partition;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.shuffle.ShuffleReader;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;
import scala.reflect.ClassTag;

/**
 * A shuffle by rank that keeps order without a sort: a rank reads what each task has sent it, one
 * task after the other. A key k goes to rank k modulo the ranks.
 */
public final class RankShuffledRDD<T> extends ShuffledRDD<Integer, T, T> {
  private static final long serialVersionUID = 1;

  /** Gives the map tasks that may have sent records to a rank. */
  public interface Senders extends Serializable {
    IntStream of(int rank);
  }

  private final @Nullable Senders senders;
  private final boolean fixedOrder;

  /**
   * Shuffles records to the ranks that their keys name.
   *
   * @param source the RDD that the records are made from; their order is fixed if its order is
   * @param senders null if each rank gets records from only one task
   */
  public RankShuffledRDD(
      RDD<Tuple2<Integer, T>> keyed,
      RDD<?> source,
      int ranks,
      @Nullable Senders senders,
      ClassTag<T> tag) {
    super(keyed, new HashPartitioner(ranks), ScalaInterop.anyTag(), tag, tag);
    this.senders = senders;
    this.fixedOrder = Lineage.hasFixedOrder(source);
  }

  /** Shuffles byte arrays. By default Java serialization would keep the last 100 on the heap. */
  public static RankShuffledRDD<byte[]> ofChunks(
      RDD<Tuple2<Integer, byte[]>> keyed, RDD<?> source, int ranks, @Nullable Senders senders) {
    RankShuffledRDD<byte[]> shuffle =
        new RankShuffledRDD<>(keyed, source, ranks, senders, ScalaInterop.anyTag());
    shuffle.setSerializer(
        new JavaSerializer(new SparkConf(false).set("spark.serializer.objectStreamReset", "1")));
    return shuffle;
  }

  boolean hasFixedOrder() {
    return fixedOrder;
  }

  public int shuffleId() {
    return dependency().shuffleId();
  }

  /** Starts a job that writes the shuffle's files and does not read them. */
  public JavaFutureAction<?> writeAsync() {
    return new JavaFutureActionWrapper<>(context().submitMapStage(dependency()), sizes -> sizes);
  }

  private ShuffleDependency<?, ?, ?> dependency() {
    return (ShuffleDependency<?, ?, ?>) Lineage.dependencies(this).get(0);
  }

  @Override
  public scala.collection.Iterator<Tuple2<Integer, T>> compute(Partition split, TaskContext task) {
    if (senders == null) {
      return super.compute(split, task);
    }
    int rank = split.index();
    return ScalaInterop.flatMap(senders.of(rank).iterator(), sender -> read(sender, rank, task));
  }

  private scala.collection.Iterator<Tuple2<Integer, T>> read(
      int sender, int rank, TaskContext task) {
    ShuffleReader<Integer, T> reader =
        SparkEnv.get()
            .shuffleManager()
            .getReader(
                dependency().shuffleHandle(),
                sender,
                sender + 1,
                rank,
                rank + 1,
                task,
                task.taskMetrics().createTempShuffleReadMetrics());
    return reader.read().map(pair -> new Tuple2<>(pair._1(), pair._2()));
  }
}
