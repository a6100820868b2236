package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.spark.SparkProbe;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.Handle;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * One jar serves several Sparks only if each has every method that it calls, on paths rare or not.
 */
class LinkageTest {
  private record Call(
      String owner, String name, String descriptor, boolean isStatic, boolean onInterface) {}

  @Test
  void everyCallIntoSparkAndItsLibrariesResolves() throws IOException {
    // The examples' jar has the users' jar inside.
    Set<Call> calls = new HashSet<>();
    try (ZipFile jar = new ZipFile(Sparks.ROOT.resolve("examples/target/examples.jar").toFile())) {
      for (ZipEntry entry :
          jar.stream()
              .filter(each -> each.getName().matches("io/sparkcollectives/.*\\.class"))
              .toList()) {
        new ClassReader(jar.getInputStream(entry)).accept(collector(calls), 0);
      }
    }
    calls.removeIf(
        call ->
            call.owner()
                .matches("(\\[|java|jdk|io/sparkcollectives|org/bytedeco|com/sun/jna|picocli).*"));
    assertThat(calls).hasSizeGreaterThan(100);
    assertThat(calls.stream().filter(call -> !resolves(call))).isEmpty();
  }

  /** Runs the probe in a fresh copy of the jar, on this Spark less the named class. */
  private static void probeWithout(String hidden) throws Throwable {
    ClassLoader spark =
        new ClassLoader(LinkageTest.class.getClassLoader()) {
          @Override
          protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (name.equals(hidden) || name.startsWith("io.sparkcollectives.")) {
              throw new ClassNotFoundException(name);
            }
            return super.loadClass(name, resolve);
          }
        };
    URL jar = Path.of(Sparks.jarOf(Tensor.class)).toUri().toURL();
    try (URLClassLoader loader = new URLClassLoader(new URL[] {jar}, spark)) {
      loader.loadClass(SparkProbe.class.getName()).getMethod("check").invoke(null);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  @Test
  void everyPrivateAndReflectiveCallResolves() {
    assertThatCode(() -> probeWithout("nothing")).doesNotThrowAnyException();
  }

  @ParameterizedTest
  @CsvSource({"ContextCleaner, doCleanupShuffle", "sql.catalyst.plans.QueryPlan, output"})
  void aSparkThatLacksOneIsRefusedByName(String owner, String method) {
    assertThatThrownBy(() -> probeWithout("org.apache.spark." + owner))
        .isInstanceOf(UnsupportedOperationException.class)
        .hasMessageContainingAll("needs Spark 3.5 or 4", owner + "." + method);
  }

  private static ClassVisitor collector(Set<Call> calls) {
    MethodVisitor code =
        new MethodVisitor(Opcodes.ASM9) {
          @Override
          public void visitMethodInsn(
              int opcode, String owner, String name, String descriptor, boolean onInterface) {
            calls.add(
                new Call(owner, name, descriptor, opcode == Opcodes.INVOKESTATIC, onInterface));
          }

          @Override
          public void visitInvokeDynamicInsn(
              String name, String descriptor, Handle bootstrap, Object... arguments) {
            for (Object argument : arguments) {
              if (argument instanceof Handle target) {
                calls.add(
                    new Call(
                        target.getOwner(),
                        target.getName(),
                        target.getDesc(),
                        target.getTag() == Opcodes.H_INVOKESTATIC,
                        target.isInterface()));
              }
            }
          }
        };
    return new ClassVisitor(Opcodes.ASM9) {
      @Override
      public MethodVisitor visitMethod(
          int access, String name, String descriptor, String signature, String[] exceptions) {
        return code;
      }
    };
  }

  private static boolean resolves(Call call) {
    try {
      ClassLoader loader = LinkageTest.class.getClassLoader();
      Class<?> owner = Class.forName(call.owner().replace('/', '.'), false, loader);
      MethodType type = MethodType.fromMethodDescriptorString(call.descriptor(), loader);
      if (call.name().equals("<init>")) {
        int modifiers = owner.getDeclaredConstructor(type.parameterArray()).getModifiers();
        return Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers);
      }
      MethodHandles.Lookup lookup = MethodHandles.lookup();
      var unused =
          call.isStatic()
              ? lookup.findStatic(owner, call.name(), type)
              : lookup.findVirtual(owner, call.name(), type);
      return owner.isInterface() == call.onInterface();
    } catch (ReflectiveOperationException | TypeNotPresentException e) {
      return false;
    }
  }
}
