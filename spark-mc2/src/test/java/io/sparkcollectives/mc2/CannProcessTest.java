package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.NativeLibrary;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.local.LocalGroup;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests what CANN decides once for a whole process, so each case has a JVM of its own. */
class CannProcessTest {
  private static final String SURVIVED = "survived a null pointer";
  private static final String CAUGHT = "CANN caught a SIGSEGV";

  @TempDir private Path folder;

  /** Runs a fused operator for each value of {@code reproducible}. */
  static final class Program {
    static volatile int[] absent;

    private Program() {}

    public static void main(String[] values) throws Exception {
      for (String reproducible : values) {
        Tensor weight = Tensor.zeros(ElementType.FLOAT16, 2, 2);
        System.out.println(
            LocalGroup.of(2)
                .resource("npu", "0", "1")
                .option("reproducible", reproducible)
                .run(comm -> MatMulAllReduce.on(comm).weight(weight).prepare().engine()));
      }
      NativeLibrary cann =
          NativeLibrary.getInstance(System.getenv("ASCEND_HOME_PATH") + "/double.so");
      System.out.println(
          "deterministic " + cann.getFunction("double_deterministic").invokeInt(new Object[0]));
      Files.readAllLines(Path.of("/proc/self/maps")).stream()
          .filter(line -> line.contains("libopapi"))
          .forEach(System.out::println);
      try {
        System.out.println(absent.length);
      } catch (NullPointerException foundBySigsegv) {
        System.out.println(SURVIVED);
      }
    }
  }

  private String output(Map<String, String> variables, String... values) throws Exception {
    String home = DeviceDouble.cann(DeviceDouble.A2).folder();
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:-CreateCoredumpOnCrash",
                "-XX:ErrorFile=" + folder.resolve("crash.log"),
                "-Dlog4j2.configurationFile=../dev/spark/log4j2.properties",
                "-Dlog=warn",
                "-cp",
                System.getProperty("java.class.path"),
                Program.class.getName()));
    command.addAll(List.of(values));
    ProcessBuilder jvm = new ProcessBuilder(command).redirectErrorStream(true);
    jvm.environment().keySet().removeIf(name -> name.matches("(ASCEND|HCCL)_.*|LD_LIBRARY_PATH"));
    jvm.environment().putAll(Map.of("ASCEND_HOME_PATH", home, "ASCEND_OPP_PATH", home));
    jvm.environment().putAll(variables);
    return new String(jvm.start().getInputStream().readAllBytes(), StandardCharsets.UTF_8);
  }

  @Test
  void theJvmKeepsItsSignalsAndSumsAreDeterministic() throws Exception {
    assertThat(output(Map.of(), "true"))
        .contains(SURVIVED, "aclnnMatmulAllReduce on", "deterministic 1", "/libopapi_nn.so")
        .doesNotContain(CAUGHT, "/libopapi.so", "ASCEND_COREDUMP_SIGNAL", "HCCL_DETERMINISTIC");
  }

  @Test
  void theUsersVariablesStand() throws Exception {
    assertThat(output(Map.of("ASCEND_COREDUMP_SIGNAL", "all"), "true"))
        .contains("ASCEND_COREDUMP_SIGNAL is 'all'", CAUGHT);
    assertThat(output(Map.of("HCCL_DETERMINISTIC", "false"), "false")).contains("deterministic 0");
    assertThat(output(Map.of("HCCL_DETERMINISTIC", "false"), "true"))
        .contains("HCCL_DETERMINISTIC=false", "spark.collectives.reproducible=false")
        .doesNotContain("deterministic 0");
  }

  @Test
  void theFirstJobDecidesAndALaterOneIsRefused() throws Exception {
    assertThat(output(Map.of(), "false", "true"))
        .containsSubsequence("aclnnMatmulAllReduce on", "HCCL_DETERMINISTIC=false")
        .doesNotContain(SURVIVED);
  }
}
