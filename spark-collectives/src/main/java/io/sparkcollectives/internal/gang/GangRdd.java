package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Iterators;
import io.sparkcollectives.internal.util.Unchecked;
import java.util.Iterator;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** The stage in which the ranks run. Its elements are keyed by rank, for the shuffle after it. */
final class GangRdd<T, R> extends RDD<Tuple2<Integer, R>> {
  private static final long serialVersionUID = 1;

  private final RDD<T> input;
  private final Body<T, R> body;
  private final boolean barrier;
  private @Nullable Orders orders;

  @SuppressWarnings("UnusedVariable") // The supervisor holds it only weakly.
  private final transient Launch launch;

  GangRdd(RDD<T> input, Body<T, R> body, Launch launch) {
    super(input, Scala.anyTag());
    this.input = input;
    this.body = body;
    this.launch = launch;
    this.barrier = !launch.terms().trickles();
  }

  /** The orders name the shuffle, which can only be made after this RDD. */
  void give(Orders given) {
    orders = given;
  }

  @Override
  public Partition[] getPartitions() {
    return input.partitions();
  }

  /**
   * Spark's own check of the slots retries for ten minutes, cannot be cancelled before 4.3, and
   * runs even for a finished stage on a cluster that has shrunk. We check instead, so it hears no.
   */
  @Override
  public boolean isBarrier() {
    return barrier
        && StackWalker.getInstance()
            .walk(
                frames ->
                    frames
                        .limit(4)
                        .noneMatch(
                            frame ->
                                frame.getMethodName().endsWith("checkBarrierStageWithNumSlots")));
  }

  @Override
  public scala.collection.Iterator<Tuple2<Integer, R>> compute(Partition split, TaskContext task) {
    // Joins before it reads, so that slow input does not count against startTimeout.
    Communicator comm = RankTask.join(requireNonNull(orders), task);
    Iterable<T> items =
        () -> Iterators.map(Scala.toJava(input.iterator(split, task)), item -> item);
    Iterator<R> output =
        Checks.present(Unchecked.call(() -> body.run(comm, items)), "The function's iterator");
    Integer rank = comm.rank();
    return Scala.toScala(Iterators.map(output, value -> new Tuple2<>(rank, value)));
  }
}
