package io.sparkcollectives.internal.spark;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;
import org.jspecify.annotations.Nullable;

/**
 * Checks once that the running Spark has every method that this package calls. The JVM would find
 * out only at the first call, and some calls are made only after a failure. The methods are read
 * from the package's own class files, so the check cannot become stale.
 */
public final class SparkProbe {
  /** The classes that call Spark. PrivateApiTest checks that the list is complete. */
  public static final List<String> CLASSES =
      List.of(
          "Catalyst",
          "DriverEndpoint",
          "DriverEndpoint$1",
          "KeyedRows",
          "Lineage",
          "OptionalBarrierRDD",
          "RankShuffledRDD",
          "GroupedPartitionsRDD",
          "GroupedPartitionsRDD$AnchorDependency",
          "SideInputRDD",
          "SparkObjects",
          "SparkScheduler",
          "SparkTasks",
          "PlaceholderTable",
          "LocalBlock",
          "StageDescriptions",
          "UnsafeRows",
          "plan/Extensions",
          "plan/OperatorExec",
          "plan/OperatorNode",
          "plan/OperatorStrategy",
          "plan/PlanOperator",
          "plan/PlanOperator$NodeMetrics",
          "plan/PushDown",
          "plan/SqlFunctions",
          "plan/SqlFunctions$Tables");

  private static @Nullable List<String> missing;

  private SparkProbe() {}

  public static synchronized void check() {
    if (missing == null) {
      missing = missingFrom(SparkProbe.class.getClassLoader());
    }
    if (!missing.isEmpty()) {
      throw unsupported(missing);
    }
  }

  static UnsupportedOperationException unsupported(List<String> members) {
    return new UnsupportedOperationException(
        "Spark Collectives needs Spark 3.5 or 4; a JVM client of Spark Connect can call only its SQL functions. This Spark "
            + org.apache.spark.package$.MODULE$.SPARK_VERSION()
            + " lacks "
            + String.join(", ", members)
            + ".");
  }

  private static List<String> missingFrom(ClassLoader loader) {
    Set<String> absent = new TreeSet<>();
    MethodVisitor calls =
        new MethodVisitor(Opcodes.ASM9) {
          @Override
          public void visitMethodInsn(
              int opcode, String owner, String name, String descriptor, boolean onInterface) {
            String type = owner.replace('/', '.');
            if (type.startsWith("org.apache.spark.") && !has(loader, type, name, descriptor)) {
              absent.add(type + "." + name);
            }
          }
        };
    CLASSES.forEach(name -> read(name, calls));
    Stream.of(Reflective.values())
        .filter(method -> method.find(loader).isEmpty())
        .forEach(method -> absent.add(method.toString()));
    return List.copyOf(absent);
  }

  private static void read(String name, MethodVisitor calls) {
    try (InputStream in = requireNonNull(SparkProbe.class.getResourceAsStream(name + ".class"))) {
      new ClassReader(in)
          .accept(
              new ClassVisitor(Opcodes.ASM9) {
                @Override
                public MethodVisitor visitMethod(
                    int access, String method, String type, String generic, String[] thrown) {
                  return calls;
                }
              },
              ClassReader.SKIP_DEBUG);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static boolean has(ClassLoader loader, String owner, String name, String descriptor) {
    try {
      Class<?> type = Class.forName(owner, false, loader);
      MethodType signature = MethodType.fromMethodDescriptorString(descriptor, loader);
      MethodHandles.Lookup lookup = MethodHandles.lookup();
      if (name.equals("<init>")) {
        return type.getConstructor(signature.parameterArray()) != null;
      }
      try {
        return lookup.findVirtual(type, name, signature) != null;
      } catch (IllegalAccessException isStatic) {
        return lookup.findStatic(type, name, signature) != null;
      }
    } catch (ReflectiveOperationException | TypeNotPresentException | LinkageError e) {
      return false;
    }
  }
}
