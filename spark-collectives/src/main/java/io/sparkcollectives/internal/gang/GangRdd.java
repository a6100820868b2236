package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import io.sparkcollectives.internal.spark.OptionalBarrierRDD;
import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.internal.util.Generator;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.Iterator;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** The RDD whose tasks run the ranks. Its items are keyed by rank, for the shuffle that follows. */
final class GangRdd<T, R> extends OptionalBarrierRDD<Tuple2<Integer, R>> {
  private static final long serialVersionUID = 1;

  private final RDD<T> input;
  private final GangFunction<T, R> body;

  /** The driver's state of the stage; null on an executor. */
  private final transient @Nullable GangStage stage;

  // The next two fields are set by readObject, and so are null on the driver.
  private transient @Nullable TaskSpec taskSpec;
  private transient Partition @Nullable [] inputPartitions;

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
    // Spark sends a task only its own partition, but a task with several ranks reads several.
    boolean shared = next != null && next.gang().tasks() < next.gang().size();
    out.writeObject(shared ? input.partitions() : null);
  }

  private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
    in.defaultReadObject();
    taskSpec = (TaskSpec) in.readObject();
    inputPartitions = (Partition[]) in.readObject();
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
    TaskSpec spec = requireNonNull(taskSpec);
    if (spec.step() != TaskSpec.TaskAction.RUN) {
      throw RankTask.abort(spec, task);
    }
    Partition[] all = inputPartitions;
    return ScalaInterop.toScala(
        all == null
            ? output(RankTask.joinAlone(spec, task), split, task)
            : Generator.iterator(
                new SharedSlot<>(spec, task, rank -> output(rank, all[rank.number()], task))));
  }

  private Iterator<Tuple2<Integer, R>> output(RankTask rank, Partition split, TaskContext task) {
    // The rank has joined already, so slow input does not count against startTimeout.
    Iterable<T> items = rank.input(() -> ScalaInterop.toJava(input.iterator(split, task)));
    return rank.output(body, items);
  }
}
