package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Reflective;
import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.internal.spark.SparkProbe;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import java.util.List;
import java.util.ServiceLoader;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.spark.sql.ExperimentalMethods;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;

/** Finds every {@link Extension}, and adds them and the operators' rules to Spark's sessions. */
public final class Extensions {
  private static final List<Extension> ALL =
      ServiceLoader.load(Extension.class, Extensions.class.getClassLoader()).stream()
          .map(ServiceLoader.Provider::get)
          .toList();
  private static final List<TableFunction> FUNCTIONS =
      ALL.stream().flatMap(extension -> extension.functions().stream()).toList();

  private static final OperatorStrategy STRATEGY = new OperatorStrategy();
  private static final PushDown PUSH_DOWN = new PushDown();

  private Extensions() {}

  public static TableFunction function(String name) {
    return FUNCTIONS.stream()
        .filter(function -> function.name().equals(name))
        .findAny()
        .orElseThrow();
  }

  public static Function<Arguments, Object> eagerCall(String name) {
    return ALL.stream()
        .flatMap(extension -> Stream.ofNullable(extension.eagerCalls().get(name)))
        .findAny()
        .orElseThrow();
  }

  /** Adds the functions and the rules to a session that is being built. */
  public static void inject(SparkSessionExtensions session) {
    // An injected rule runs early, so filters also reach the scans of V2 sources.
    session.injectOptimizerRule(unused -> PUSH_DOWN);
    ALL.forEach(extension -> extension.inject(session));
    FUNCTIONS.forEach(function -> SqlFunctions.inject(session, function));
  }

  /** Adds the functions to a session that is running. */
  public static void register(SparkSession session) {
    SparkProbe.check();
    FUNCTIONS.forEach(function -> SqlFunctions.register(session, function));
  }

  /** Adds the operators' strategy and rule to a session that is running. */
  static synchronized void registerRules(SparkSession session) {
    ExperimentalMethods hooks = session.experimental();
    addOnce(hooks, Reflective.STRATEGIES, Reflective.SET_STRATEGIES, STRATEGY);
    addOnce(hooks, Reflective.OPTIMIZATIONS, Reflective.SET_OPTIMIZATIONS, PUSH_DOWN);
  }

  private static void addOnce(Object hooks, Reflective getter, Reflective setter, Object rule) {
    List<Object> rules = getter.list(hooks, Object.class);
    if (!rules.contains(rule)) {
      rules.add(rule);
      setter.set(hooks, ScalaInterop.seq(rules));
    }
  }
}
