package io.sparkcollectives.cluster;

import io.sparkcollectives.internal.util.Unchecked;
import java.util.ArrayList;
import java.util.List;

/** Reflective calls of methods that differ between Spark versions, such as any that gives a Seq. */
final class Scala {
  private Scala() {}

  static Object call(Object target, String method, Class<?>[] types, Object... arguments) {
    return Unchecked.call(
        () -> target.getClass().getMethod(method, types).invoke(target, arguments));
  }

  static <T> List<T> list(Object target, String method, Class<T> element) {
    scala.collection.Iterator<?> items =
        ((scala.collection.Iterable<?>) call(target, method, new Class<?>[0])).iterator();
    List<T> list = new ArrayList<>();
    while (items.hasNext()) {
      list.add(element.cast(items.next()));
    }
    return list;
  }
}
