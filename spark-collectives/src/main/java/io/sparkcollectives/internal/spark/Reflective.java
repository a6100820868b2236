package io.sparkcollectives.internal.spark;

import io.sparkcollectives.internal.util.Unchecked;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.types.StructType;

/**
 * Every method that we reach by reflection, because its signature or its class differs among
 * Sparks.
 */
enum Reflective {
  DEPENDENCIES("dependencies", "rdd.RDD"),
  STAGE_IDS("stageIds", "scheduler.SparkListenerJobStart"),
  PLAN_OUTPUT("output", "sql.catalyst.plans.QueryPlan"),
  CREATE_FRAME("internalCreateDataFrame", "sql.classic.SparkSession sql.SparkSession");

  private final String method;

  /** Below org.apache.spark. The first that exists counts. */
  private final String owners;

  Reflective(String method, String owners) {
    this.method = method;
    this.owners = owners;
  }

  Optional<Method> find(ClassLoader loader) {
    Class<?>[] parameters =
        this == CREATE_FRAME
            ? new Class<?>[] {RDD.class, StructType.class, boolean.class}
            : new Class<?>[0];
    for (String owner : owners.split(" ", -1)) {
      try {
        return Optional.of(
            Class.forName("org.apache.spark." + owner, false, loader)
                .getMethod(method, parameters));
      } catch (ReflectiveOperationException | LinkageError ignored) {
        // Another Spark has it in the next class.
      }
    }
    return Optional.empty();
  }

  Object call(Object target, Object... arguments) {
    Method found =
        find(target.getClass().getClassLoader())
            .filter(each -> each.getDeclaringClass().isInstance(target))
            .orElseThrow(
                () -> SparkProbe.unsupported(List.of(target.getClass().getName() + "." + method)));
    try {
      return found.invoke(target, arguments);
    } catch (InvocationTargetException e) {
      throw Unchecked.rethrow(e.getTargetException());
    } catch (IllegalAccessException e) {
      throw SparkProbe.unsupported(List.of(toString()));
    }
  }

  /** For a method that returns a {@code Seq}, which is another class in each Scala version. */
  <T> List<T> list(Object target, Class<T> element) {
    List<T> list = new ArrayList<>();
    Scala.toJava(((scala.collection.Iterable<?>) call(target)).iterator())
        .forEachRemaining(each -> list.add(element.cast(each)));
    return list;
  }

  @Override
  public String toString() {
    return "org.apache.spark." + owners.split(" ", -1)[0] + "." + method;
  }
}
