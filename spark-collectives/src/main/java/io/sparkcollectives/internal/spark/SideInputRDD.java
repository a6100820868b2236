package io.sparkcollectives.internal.spark;

import static com.google.common.collect.Iterators.singletonIterator;

import java.util.Iterator;
import java.util.List;
import org.apache.spark.Dependency;
import org.apache.spark.OneToOneDependency;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;
import scala.collection.immutable.Seq;

/**
 * Lets every task read one partition of a second RDD, on demand. Each partition has one item: a
 * pair of the two iterators. Only the main RDD decides where tasks run.
 */
public final class SideInputRDD<T, S> extends RDD<Tuple2<Iterator<T>, Iterator<S>>> {
  private static final long serialVersionUID = 1;

  private final RDD<T> main;
  private final RDD<S> side;
  private final Partition shared;
  private final boolean anyExecutor;

  /** {@code anyExecutor} lets a task run on any executor of the host that has its partition. */
  public SideInputRDD(RDD<T> main, RDD<S> side, int partition, boolean anyExecutor) {
    super(main, ScalaInterop.anyTag());
    this.main = main;
    this.side = side;
    this.shared = side.partitions()[partition];
    this.anyExecutor = anyExecutor;
  }

  @Override
  public Seq<Dependency<?>> getDependencies() {
    return ScalaInterop.seq(
        List.<Dependency<?>>of(
            new OneToOneDependency<>(main), new GroupedPartitionsRDD.AnchorDependency<>(side)));
  }

  /** The hosts of the main partition; or none, which makes Spark take that partition's places. */
  @Override
  public Seq<String> getPreferredLocations(Partition split) {
    return ScalaInterop.seq(anyExecutor ? Lineage.hosts(main, split.index()) : List.of());
  }

  @Override
  public Partition[] getPartitions() {
    return main.partitions();
  }

  @Override
  public scala.collection.Iterator<Tuple2<Iterator<T>, Iterator<S>>> compute(
      Partition split, TaskContext task) {
    Iterator<T> items = ScalaInterop.toJava(main.iterator(split, task));
    var onDemand =
        ScalaInterop.flatMap(singletonIterator(shared), each -> side.iterator(each, task));
    return ScalaInterop.toScala(
        singletonIterator(new Tuple2<>(items, ScalaInterop.toJava(onDemand))));
  }
}
