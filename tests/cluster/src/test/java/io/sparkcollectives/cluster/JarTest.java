package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.mc2.GroupedMatMulAllReduce;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The jars as users meet them. */
class JarTest {
  private static final String JAVA = ProcessHandle.current().info().command().orElseThrow();
  private static final String SPARK_JARS = System.getenv("SPARK_HOME") + "/jars/*";

  static String java(String classPath, String... arguments) throws Exception {
    return Sparks.run(command(classPath, List.of(arguments)));
  }

  private static List<String> command(String classPath, List<String> arguments) {
    List<String> command =
        new ArrayList<>(
            List.of(
                JAVA,
                "@" + Sparks.ROOT.resolve("dev/spark/jvm.options"),
                "-XX:TieredStopAtLevel=1",
                "-cp",
                classPath));
    command.addAll(arguments);
    return command;
  }

  private static void assertQuiet(String output) {
    // Later JVMs print warnings of their own about Spark 4.
    assertThat(
            Runtime.version().feature() == 17 ? output : output.replaceAll("(?m)^WARNING: .*", ""))
        .doesNotContain("INFO", "WARN", "SLF4J", "log4j");
  }

  private static void assertTheMainJobWorked(String output) {
    assertThat(output).contains("matmul engine: oneDNN", "right: 1,771 of 1,797", "held out: 334");
    Matcher trained = Pattern.compile("right: ([\\d,]+) of").matcher(output);
    assertThat(trained.find()).isTrue();
    assertThat(Integer.parseInt(trained.group(1).replace(",", ""))).isGreaterThan(1700);
    assertThat(
            Pattern.compile("logits: (\\S+)")
                .matcher(output)
                .results()
                .map(match -> Double.parseDouble(match.group(1))))
        .hasSize(2)
        .allMatch(difference -> difference < 1e-3);
  }

  @Test
  void theMainJobRunsWithoutLogNoise() throws Exception {
    String output = Sparks.run(List.of(Sparks.ROOT.resolve("examples/run").toString()));
    assertTheMainJobWorked(output);
    assertQuiet(output);
    assertThat(Sparks.run(List.of(Sparks.ROOT.resolve("examples/run").toString(), "ring")))
        .contains("rank 0 received [7, 7, 7, 7, 7, 7, 7, 7]");
  }

  private static String submitExample(List<String> settings, String... arguments) throws Exception {
    List<String> words =
        new ArrayList<>(
            List.of("org.apache.spark.deploy.SparkSubmit", "--master", Sparks.TWO_EXECUTORS));
    words.addAll(List.of("--conf", "spark.executor.extraJavaOptions=-XX:TieredStopAtLevel=1"));
    settings.forEach(setting -> words.addAll(List.of("--conf", setting)));
    words.add(Sparks.ROOT.resolve("examples/target/examples.jar").toString());
    words.addAll(List.of(arguments));
    String output = Sparks.run(command(SPARK_JARS, words));
    // The output before that line is spark-submit's own.
    return output.substring(output.indexOf("Starting Spark"));
  }

  @Test
  void theMainJobRunsUnderSparkSubmit() throws Exception {
    String output = submitExample(List.of());
    assertTheMainJobWorked(output);
    assertQuiet(output);
  }

  @Test
  void aJobGrowsADynamicClusterAndIsQuietUnderSparkSubmit(@TempDir Path folder) throws Exception {
    // One partition, whose one task makes Spark start only one executor.
    Path points = Files.writeString(folder.resolve("points.csv"), "x,y\n0.5,1\n1.5,1\n9,5\n");
    String output = submitExample(Sparks.DYNAMIC, "kmeans", "--k=2", "--input=" + points);
    assertThat(output).contains("3 rows of 2 features on 4 ranks", "cost 0.50000000");
    assertQuiet(output);
  }

  /** Runs in a JVM of its own, through two class loaders that each have the jar. */
  static final class TwoLoaders {
    public static void main(String[] jars) throws Exception {
      URL[] urls = {Path.of(jars[0]).toUri().toURL(), Path.of(jars[1]).toUri().toURL()};
      for (int i = 0; i < 2; i++) {
        URLClassLoader loader =
            new URLClassLoader(urls) {
              @Override
              protected Class<?> loadClass(String name, boolean resolve)
                  throws ClassNotFoundException {
                synchronized (getClassLoadingLock(name)) {
                  return name.contains("JarTest") && findLoadedClass(name) == null
                      ? findClass(name)
                      : super.loadClass(name, resolve);
                }
              }
            };
        System.out.println(
            ((Supplier<?>)
                    loader
                        .loadClass("io.sparkcollectives.cluster.JarTest$Engines")
                        .getConstructor()
                        .newInstance())
                .get());
      }
    }

    private TwoLoaders() {}
  }

  /** The engine and the product 2 · 3, for float32 and float64. */
  public static final class Engines implements Supplier<String> {
    @Override
    public String get() {
      return Stream.of(ElementType.FLOAT32, ElementType.FLOAT64)
          .map(
              type ->
                  LocalGroup.run(
                          1,
                          comm -> {
                            try (var op =
                                GroupedMatMulAllReduce.on(comm)
                                    .weights(List.of(Tensor.of(new int[] {2}, 1, 1).to(type)))
                                    .prepare()) {
                              return op.engine()
                                  + " "
                                  + op.run(List.of(Tensor.of(new int[] {3}, 1, 1).to(type)))
                                      .get(0)
                                      .toIntArray()[0];
                            }
                          })
                      .get(0))
          .collect(Collectors.joining(", "));
    }
  }

  private static String engines(String... options) throws Exception {
    return Sparks.run(enginesCommand(Sparks.jarOf(JarTest.class), options));
  }

  private static List<String> enginesCommand(String jars, String... options) {
    List<String> arguments = new ArrayList<>(List.of(options));
    arguments.addAll(
        List.of(
            "-Dlog=warn",
            "-Dlog4j2.configurationFile=" + Sparks.ROOT.resolve("dev/spark/log4j2.properties")));
    arguments.addAll(
        List.of(
            TwoLoaders.class.getName(), Sparks.jarOf(Tensor.class), Sparks.jarOf(JarTest.class)));
    return command(jars + ":" + SPARK_JARS, arguments);
  }

  @Test
  void anOlderJavaCppThatComesFirstWorksOrIsNamed(@TempDir Path home) throws Exception {
    String jars =
        String.join(
            ":",
            Sparks.ROOT + "/tests/cluster/target/javacpp/javacpp-1.5.7.jar",
            Sparks.jarOf(Tensor.class),
            Sparks.jarOf(JarTest.class));
    assertThat(Sparks.run(enginesCommand(jars, "-Duser.home=" + home)))
        .containsPattern("oneDNN 6, Breeze \\(\\w+\\) 6")
        .contains("OpenBLAS cannot be loaded", "JavaCPP 1.5.7 comes first on the class path");
  }

  /** The file system is mounted in a namespace that ends with the JVM. */
  private static String enginesWithMount(Path folder, String mount, Path home, Path temporary)
      throws Exception {
    List<String> unshare = List.of("unshare", "--mount", "--map-root-user", "sh", "-c");
    assumeTrue(
        new ProcessBuilder(Stream.concat(unshare.stream(), Stream.of("true")).toList())
                .start()
                .waitFor()
            == 0,
        "Mount namespaces cannot be made here.");
    List<String> command = new ArrayList<>(unshare);
    command.add("mount -t tmpfs -o " + mount + " none \"$0\" && exec \"$@\"");
    command.add(folder.toString());
    command.addAll(
        enginesCommand(
            Sparks.jarOf(JarTest.class), "-Duser.home=" + home, "-Djava.io.tmpdir=" + temporary));
    return Sparks.run(command);
  }

  @ParameterizedTest
  @ValueSource(strings = {"noexec", "size=8m"})
  void nativesComeFromTheTemporaryFolderIfTheHomeWillNotDo(
      String mount, @TempDir Path home, @TempDir Path temporary) throws Exception {
    assertThat(enginesWithMount(home, mount, home, temporary).lines())
        .containsExactly("oneDNN 6, OpenBLAS 6", "oneDNN 6, OpenBLAS 6");
  }

  @Test
  void withNoFolderForTheNativesTheWarningNamesEach(@TempDir Path both) throws Exception {
    assertThat(enginesWithMount(both, "noexec", both, both))
        .containsPattern("Breeze \\(\\w+\\) 6")
        .contains(both + "/.javacpp/cache is mounted noexec, and " + both + "/.javacpp-");
  }

  @Test
  void nativesLoadInTwoClassLoadersWithAnUnwritableHome(@TempDir Path temporary) throws Exception {
    assertThat(engines("-Duser.home=/dev/null", "-Djava.io.tmpdir=" + temporary).lines())
        .filteredOn("oneDNN 6, OpenBLAS 6"::equals)
        .hasSize(2);
  }

  @Test
  void withoutNativesBreezeTakesOverAndSaysWhy() throws Exception {
    String output = engines("-Dorg.bytedeco.javacpp.platform=plan9-mips");
    assertThat(output)
        .containsPattern("Breeze \\(\\w+\\) 6, Breeze \\(\\w+\\) 6")
        .contains("oneDNN cannot be loaded", "UnsatisfiedLinkError");
  }
}
