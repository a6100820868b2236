package io.sparkcollectives.internal.spark;

import io.sparkcollectives.internal.util.Unchecked;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Every method that we reach by reflection, because its signature or its class differs among
 * Sparks. Each is known by its name and the number of its parameters.
 */
public enum Reflective {
  DEPENDENCIES("dependencies", 0, "rdd.RDD"),
  PREFERRED_LOCATIONS("getPreferredLocs", 2, "SparkContext"),
  PEERS("getPeers", 1, "storage.BlockManager"),
  STAGE_IDS("stageIds", 0, "scheduler.SparkListenerJobStart"),
  PLAN_OUTPUT("output", 0, "sql.catalyst.plans.QueryPlan"),
  EXPRESSIONS("expressions", 0, "sql.catalyst.plans.QueryPlan"),
  CHILDREN("children", 0, "sql.catalyst.trees.TreeNode"),
  PLAN_SESSION("session", 0, "sql.execution.SparkPlan"),
  CREATE_FRAME("internalCreateDataFrame", 3, "sql.classic.SparkSession sql.SparkSession"),
  FRAME_OF_PLAN("ofRows", 2, "sql.classic.Dataset sql.Dataset"),
  PROJECT("apply", 2, "sql.catalyst.plans.logical.Project$"),
  ALIAS("apply", 6, "sql.catalyst.expressions.Alias$"),
  QUALIFIER("qualifier", 0, "sql.catalyst.expressions.NamedExpression"),
  FUNCTIONS("listFunction", 0, "sql.catalyst.analysis.FunctionRegistryBase"),
  STRATEGIES("extraStrategies", 0, "sql.ExperimentalMethods"),
  SET_STRATEGIES("extraStrategies_$eq", 1, "sql.ExperimentalMethods"),
  OPTIMIZATIONS("extraOptimizations", 0, "sql.ExperimentalMethods"),
  SET_OPTIMIZATIONS("extraOptimizations_$eq", 1, "sql.ExperimentalMethods");

  private static final Map<Reflective, Method> FOUND = new ConcurrentHashMap<>();

  private final String method;
  private final int parameters;

  /** Classes below org.apache.spark, separated by spaces. The first that exists is used. */
  private final String owners;

  Reflective(String method, int parameters, String owners) {
    this.method = method;
    this.parameters = parameters;
    this.owners = owners;
  }

  Optional<Method> find(ClassLoader loader) {
    for (String owner : owners.split(" ", -1)) {
      try {
        return Stream.of(Class.forName("org.apache.spark." + owner, false, loader).getMethods())
            .filter(each -> each.getName().equals(method) && each.getParameterCount() == parameters)
            .findAny();
      } catch (ClassNotFoundException | LinkageError ignored) {
        // This Spark version may have the next class.
      }
    }
    return Optional.empty();
  }

  /** Calls the method. The target is null for a static one. */
  Object call(@Nullable Object target, Object... arguments) {
    Method found =
        FOUND.computeIfAbsent(
            this,
            unused ->
                find(Reflective.class.getClassLoader())
                    .orElseThrow(() -> SparkProbe.unsupported(List.of(toString()))));
    try {
      return found.invoke(target, arguments);
    } catch (InvocationTargetException e) {
      throw Unchecked.rethrow(e.getTargetException());
    } catch (IllegalAccessException | IllegalArgumentException e) {
      // A session of Spark Connect is of another class.
      throw SparkProbe.unsupported(List.of(toString()));
    }
  }

  public void set(Object target, Object value) {
    var unused = call(target, value);
  }

  /** Calls a method that returns a {@code Seq}, which is another class in each Scala version. */
  public <T> List<T> list(Object target, Class<T> element, Object... arguments) {
    List<?> all = ScalaInterop.list((scala.collection.Iterable<?>) call(target, arguments));
    return all.stream().map(element::cast).collect(Collectors.toCollection(ArrayList::new));
  }

  @Override
  public String toString() {
    return "org.apache.spark." + owners.split(" ", -1)[0] + "." + method;
  }
}
