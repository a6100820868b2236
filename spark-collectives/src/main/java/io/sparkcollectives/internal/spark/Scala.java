package io.sparkcollectives.internal.spark;

import io.sparkcollectives.internal.util.Unchecked;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import scala.collection.JavaConverters;
import scala.reflect.ClassTag;

/** The Scala calls that are the same in 2.12 and 2.13, and reflection for those that are not. */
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

  /** Calls a method that returns a {@code Seq}, which is another class in each Scala version. */
  public static <T> List<T> list(Object target, String method, Class<T> element) {
    List<T> list = new ArrayList<>();
    scala.collection.Iterable<?> seq =
        (scala.collection.Iterable<?>) call(target, method, new Class<?>[0]);
    toJava(seq.iterator()).forEachRemaining(each -> list.add(element.cast(each)));
    return list;
  }

  public static Object call(Object target, String method, Class<?>[] types, Object... arguments) {
    try {
      return target.getClass().getMethod(method, types).invoke(target, arguments);
    } catch (InvocationTargetException e) {
      throw Unchecked.rethrow(e.getTargetException());
    } catch (ReflectiveOperationException e) {
      throw new UnsupportedOperationException(
          "This Spark has no "
              + target.getClass().getName()
              + "."
              + method
              + ". Spark Collectives needs Spark 3.5 or 4, and not Spark Connect.",
          e);
    }
  }
}
