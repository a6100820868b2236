package io.sparkcollectives.internal.spark;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.NarrowDependency;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import scala.collection.immutable.Seq;

/** Joins runs of partitions, in their order and without a shuffle. */
public final class RunsRDD<T> extends RDD<T> {
  private static final long serialVersionUID = 1;

  private final RDD<T> parent;
  private final int[][] runs;
  private final int[] anchors;

  private record Run(int index, Partition[] members) implements Partition {}

  /**
   * Spark prefers the executor that has cached a run's parents. So it names the anchor alone, if
   * the run has one.
   */
  static final class Anchored<T> extends NarrowDependency<T> {
    private static final long serialVersionUID = 1;
    private final int[] anchors;

    Anchored(RDD<T> parent, int... anchors) {
      super(parent);
      this.anchors = anchors;
    }

    @Override
    public Seq<Object> getParents(int partition) {
      boolean anywhere = anchors.length == 0 || anchors[partition] < 0;
      return Seqs.of(anywhere ? List.of() : List.<Object>of(anchors[partition]));
    }
  }

  /** Run i has the partitions from {@code starts[i]} up to {@code starts[i + 1]}. */
  public RunsRDD(RDD<T> parent, int[] starts) {
    this(
        parent,
        IntStream.range(1, starts.length)
            .mapToObj(i -> IntStream.range(starts[i - 1], starts[i]).toArray())
            .toArray(int[][]::new),
        new int[0]);
  }

  /** Run i is read where partition {@code anchors[i]} lies, or anywhere if that is -1. */
  public RunsRDD(RDD<T> parent, int[][] runs, int[] anchors) {
    super(parent, Scala.anyTag());
    this.parent = parent;
    this.runs = runs;
    this.anchors = anchors;
  }

  @Override
  public Seq<Dependency<?>> getDependencies() {
    return Seqs.of(List.<Dependency<?>>of(new Anchored<>(parent, anchors)));
  }

  @Override
  public Partition[] getPartitions() {
    Partition[] all = parent.partitions();
    return IntStream.range(0, runs.length)
        .mapToObj(
            i ->
                new Run(
                    i,
                    IntStream.of(runs[i])
                        .mapToObj(member -> all[member])
                        .toArray(Partition[]::new)))
        .toArray(Partition[]::new);
  }

  @Override
  public scala.collection.Iterator<T> compute(Partition split, TaskContext task) {
    return Scala.toScala(
        concat(
            transform(
                Arrays.asList(((Run) split).members()).iterator(),
                member -> Scala.toJava(parent.iterator(member, task)))));
  }
}
