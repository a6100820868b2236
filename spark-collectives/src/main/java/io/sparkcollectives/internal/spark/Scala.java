package io.sparkcollectives.internal.spark;

import java.util.Iterator;
import scala.collection.JavaConverters;
import scala.reflect.ClassTag;

/** The Scala calls that are the same in 2.12 and 2.13. */
public final class Scala {
  private Scala() {}

  public static <T> Iterator<T> toJava(scala.collection.Iterator<T> iterator) {
    return JavaConverters.asJavaIterator(iterator);
  }

  public static <T> scala.collection.Iterator<T> toScala(Iterator<T> iterator) {
    return JavaConverters.asScalaIterator(iterator);
  }

  public static <T> ClassTag<T> anyTag() {
    return scala.reflect.ClassTag$.MODULE$.apply(Object.class);
  }
}
