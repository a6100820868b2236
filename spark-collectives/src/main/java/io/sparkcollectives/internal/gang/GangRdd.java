package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.spark.OptionalBarrierRDD;
import io.sparkcollectives.internal.spark.Scala;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.Iterator;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** The stage in which the ranks run. Its elements are keyed by rank, for the shuffle after it. */
final class GangRdd<T, R> extends OptionalBarrierRDD<Tuple2<Integer, R>> {
  private static final long serialVersionUID = 1;

  private final RDD<T> input;
  private final GangFunction<T, R> body;

  /** Null on an executor. */
  private final transient @Nullable GangStage stage;

  // Null on the driver.
  private transient @Nullable TaskSpec taskSpec;
  private transient Partition @Nullable [] partitionsOfInput;

  GangRdd(RDD<T> input, GangFunction<T, R> body, GangStage stage) {
    super(input);
    this.input = input;
    this.body = body;
    this.stage = stage;
  }

  /** Spark's scheduler serializes this once for each attempt, just before it makes the tasks. */
  private void writeObject(ObjectOutputStream out) throws IOException {
    out.defaultWriteObject();
    TaskSpec next = requireNonNull(stage).submit();
    out.writeObject(next);
    // A task brings only its own partition.
    boolean shared = next != null && next.spec().tasks() < next.spec().size();
    out.writeObject(shared ? input.partitions() : null);
  }

  private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
    in.defaultReadObject();
    taskSpec = (TaskSpec) in.readObject();
    partitionsOfInput = (Partition[]) in.readObject();
  }

  @Override
  public Partition[] getPartitions() {
    return input.partitions();
  }

  @Override
  protected boolean needsAllSlotsAtOnce() {
    return stage != null && stage.isBarrier();
  }

  @Override
  public scala.collection.Iterator<Tuple2<Integer, R>> compute(Partition split, TaskContext task) {
    TaskSpec given = requireNonNull(taskSpec);
    if (given.step() != TaskSpec.Step.RUN) {
      throw RankTask.standDown(given, task);
    }
    Partition[] all = partitionsOfInput;
    return Scala.toScala(
        all == null
            ? output(RankTask.joinAlone(given, task), split, task)
            : new SharedSlot<>(given, task, rank -> output(rank, all[rank.number()], task)));
  }

  private Iterator<Tuple2<Integer, R>> output(RankTask rank, Partition split, TaskContext task) {
    // It has joined before it reads, so that slow input does not count against startTimeout.
    Iterable<T> items = rank.input(() -> Scala.toJava(input.iterator(split, task)));
    return RankOutput.keyed(
        rank.output(comm -> body.run(comm, items)),
        rank.number(),
        rank.gangSize(),
        requireNonNull(taskSpec).attempt());
  }
}
