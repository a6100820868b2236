package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Scala;
import java.util.ArrayList;
import java.util.List;

/** Between Java's lists and Scala's. An immutable List is a Seq in both 2.12 and 2.13. */
final class Seqs {
  private Seqs() {}

  static <T> scala.collection.immutable.List<T> of(List<T> items) {
    return Scala.toScala(items.iterator()).toList();
  }

  static <T> List<T> list(scala.collection.Iterable<T> items) {
    List<T> list = new ArrayList<>();
    Scala.toJava(items.iterator()).forEachRemaining(list::add);
    return list;
  }
}
