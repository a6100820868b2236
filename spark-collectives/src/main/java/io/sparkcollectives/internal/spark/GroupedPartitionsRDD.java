package io.sparkcollectives.internal.spark;

import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.NarrowDependency;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import scala.collection.immutable.Seq;

/** Concatenates groups of its parent's partitions, in a given order and without a shuffle. */
public final class GroupedPartitionsRDD<T> extends RDD<T> {
  private static final long serialVersionUID = 1;

  private final RDD<T> parent;
  private final int[][] groups;
  private final int[] anchors;

  private record Group(int index, Partition[] members) implements Partition {}

  /**
   * A dependency that names only a group's anchor, or no partition. Spark schedules a task where
   * its parent partitions are cached, so this controls where the task runs.
   */
  static final class AnchorDependency<T> extends NarrowDependency<T> {
    private static final long serialVersionUID = 1;
    private final int[] anchors;

    AnchorDependency(RDD<T> parent, int... anchors) {
      super(parent);
      this.anchors = anchors;
    }

    @Override
    public Seq<Object> getParents(int partition) {
      boolean anywhere = anchors.length == 0 || anchors[partition] < 0;
      return ScalaInterop.seq(anywhere ? List.of() : List.<Object>of(anchors[partition]));
    }
  }

  /** Group i has the partitions from {@code starts[i]} up to {@code starts[i + 1]}. */
  public GroupedPartitionsRDD(RDD<T> parent, int[] starts) {
    this(
        parent,
        IntStream.range(1, starts.length)
            .mapToObj(i -> IntStream.range(starts[i - 1], starts[i]).toArray())
            .toArray(int[][]::new),
        new int[0]);
  }

  /** Group i is read where partition {@code anchors[i]} is cached, or anywhere if that is -1. */
  public GroupedPartitionsRDD(RDD<T> parent, int[][] groups, int[] anchors) {
    super(parent, ScalaInterop.anyTag());
    this.parent = parent;
    this.groups = groups;
    this.anchors = anchors;
  }

  @Override
  public Seq<Dependency<?>> getDependencies() {
    return ScalaInterop.seq(List.<Dependency<?>>of(new AnchorDependency<>(parent, anchors)));
  }

  @Override
  public Partition[] getPartitions() {
    Partition[] all = parent.partitions();
    Partition[] own = new Partition[groups.length];
    Arrays.setAll(
        own,
        i ->
            new Group(
                i, IntStream.of(groups[i]).mapToObj(at -> all[at]).toArray(Partition[]::new)));
    return own;
  }

  @Override
  public scala.collection.Iterator<T> compute(Partition split, TaskContext task) {
    Iterator<Partition> members = Arrays.asList(((Group) split).members()).iterator();
    return ScalaInterop.flatMap(members, member -> parent.iterator(member, task));
  }
}
