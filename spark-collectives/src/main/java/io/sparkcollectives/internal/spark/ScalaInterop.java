package io.sparkcollectives.internal.spark;

import com.google.common.collect.Lists;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import scala.Function1;
import scala.collection.JavaConverters;
import scala.reflect.ClassTag;

/** Converts between Java's and Scala's collections, with calls that link on Scala 2.12 and 2.13. */
public final class ScalaInterop {
  private ScalaInterop() {}

  public static <T> Iterator<T> toJava(scala.collection.Iterator<T> iterator) {
    return JavaConverters.asJavaIterator(iterator);
  }

  public static <T> scala.collection.Iterator<T> toScala(Iterator<T> iterator) {
    return JavaConverters.asScalaIterator(iterator);
  }

  public static <T> ClassTag<T> anyTag() {
    return scala.reflect.ClassTag$.MODULE$.apply(Object.class);
  }

  /**
   * Concatenates lazily. It drops each finished iterator before it makes the next, whereas Guava's
   * {@code concat} would hold both, and so perhaps two whole partitions.
   */
  @SuppressWarnings({"unchecked", "rawtypes"})
  public static <T, R> scala.collection.Iterator<R> flatMap(
      Iterator<T> items, Function<T, scala.collection.Iterator<R>> function) {
    // The result type that flatMap declares for its function exists in only one Scala version.
    Function1<T, Object> untyped = function::apply;
    return toScala(items).flatMap((Function1) untyped);
  }

  /** Gives an immutable List, which is a {@code Seq} in both Scala versions. */
  public static <T> scala.collection.immutable.List<T> seq(List<T> items) {
    return toScala(items.iterator()).toList();
  }

  public static <T> scala.collection.immutable.List<T> seq(
      T first, scala.collection.Iterable<T> rest) {
    return seq(Stream.concat(Stream.of(first), list(rest).stream()).toList());
  }

  public static <T> List<T> list(scala.collection.Iterable<T> items) {
    return Lists.newArrayList(toJava(items.iterator()));
  }

  /** Uses {@code HashMap.updated}, whose signature both Scala versions share. */
  public static <V> scala.collection.immutable.Map<String, V> map(Map<String, V> entries) {
    scala.collection.immutable.HashMap<String, V> map = new scala.collection.immutable.HashMap<>();
    for (Map.Entry<String, V> entry : entries.entrySet()) {
      map = map.updated(entry.getKey(), entry.getValue());
    }
    return map;
  }
}
