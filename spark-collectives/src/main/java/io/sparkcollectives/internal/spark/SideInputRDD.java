package io.sparkcollectives.internal.spark;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;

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
 * Lets every task read one partition of a second RDD, if it wants to. A partition's one item is the
 * pair of both iterators. Only the first RDD says where tasks should run.
 */
public final class SideInputRDD<T, S> extends RDD<Tuple2<Iterator<T>, Iterator<S>>> {
  private static final long serialVersionUID = 1;

  private final RDD<T> main;
  private final RDD<S> side;
  private final Partition shared;

  public SideInputRDD(RDD<T> main, RDD<S> side, int partition) {
    super(main, Scala.anyTag());
    this.main = main;
    this.side = side;
    this.shared = side.partitions()[partition];
  }

  @Override
  public Seq<Dependency<?>> getDependencies() {
    return Seqs.of(
        List.<Dependency<?>>of(new OneToOneDependency<>(main), new RunsRDD.Anchored<>(side)));
  }

  @Override
  public Partition[] getPartitions() {
    return main.partitions();
  }

  @Override
  public scala.collection.Iterator<Tuple2<Iterator<T>, Iterator<S>>> compute(
      Partition split, TaskContext task) {
    Iterator<S> onDemand =
        concat(
            transform(singletonIterator(shared), each -> Scala.toJava(side.iterator(each, task))));
    return Scala.toScala(
        singletonIterator(new Tuple2<>(Scala.toJava(main.iterator(split, task)), onDemand)));
  }
}
