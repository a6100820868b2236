package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.SparkProbe;
import java.util.List;
import java.util.ServiceLoader;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;

/** The registry of every {@link Extension} on the class path. */
public final class Extensions {
  private static final List<Extension> ALL =
      ServiceLoader.load(Extension.class, Extensions.class.getClassLoader()).stream()
          .map(ServiceLoader.Provider::get)
          .toList();
  private static final List<TableFunction> FUNCTIONS =
      ALL.stream().flatMap(extension -> extension.functions().stream()).toList();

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
    OperatorPlans.inject(session);
    ALL.forEach(extension -> extension.inject(session));
    FUNCTIONS.forEach(function -> SqlFunctions.inject(session, function));
  }

  /** Adds the functions to a session that is running. */
  public static void register(SparkSession session) {
    SparkProbe.check();
    FUNCTIONS.forEach(function -> SqlFunctions.register(session, function));
  }
}
