package io.sparkcollectives.mc2;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import io.sparkcollectives.internal.spark.SparkProbe;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class ArchitectureTest {
  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
          .importPackages("io.sparkcollectives");

  private static final String ROOT = "io.sparkcollectives";

  /** Spark's public classes, and Catalyst's for rows, which its data source API has too. */
  private static final Pattern PUBLIC_CLASSES =
      Pattern.compile(
          String.join(
              "|",
              "(api|broadcast|ml|mllib|resource|sql\\.sources|sql\\.types)\\..*",
              "Spark(Conf|Context|Files|StatusTracker)|Task(Context|EndReason|FailedReason)|Partition|Resubmitted\\$",
              "ExceptionFailure|ExecutorLostFailure|rdd\\.RDD|storage\\.StorageLevel",
              "scheduler\\.(SparkListener\\w*|StageInfo)",
              "serializer\\.(JavaSerializer|SerializerInstance|(Des|S)erializationStream)",
              "sql\\.(AnalysisException|Column|Dataset|Encoder|Row|RuntimeConfig|SQLContext|SparkSession|functions)",
              "util\\.(\\w+Accumulator|SerializableConfiguration|SizeEstimator|Task\\w+Listener)",
              "sql\\.catalyst\\.(InternalRow|util\\.(Array|Map)Data)|unsafe\\.types\\.UTF8String",
              "sql\\.catalyst\\.expressions\\.(GenericInternalRow|JoinedRow|SpecializedGetters|UnsafeRow|UnsafeArrayData)"));

  /** These classes also have private methods, which Java sees as public. */
  private static final Map<String, String> PUBLIC_METHODS =
      Map.of(
          "SparkContext",
          "addSparkListener|applicationId|cancelJobsWithTag|cancelStage|[gs]etLocalProperty|getConf"
              + "|hadoopConfiguration|isLocal|isStopped|longAccumulator|master|setJobDescription|equals"
              + "|defaultParallelism|startTime|statusTracker",
          "TaskContext",
          "get|addTask\\w+Listener|cpus|partitionId|resourcesJMap|stageId|stageAttemptNumber",
          "rdd.RDD",
          "context|getNumPartitions|getStorageLevel|iterator|partitioner|partitions|toJavaRDD|withResources",
          "sql.SparkSession",
          "conf|get(Active|Default)Session|range|sparkContext",
          "sql.Dataset",
          "as|col|columns|drop|encoder|isStreaming|rdd|repartition|schema|select|sortWithinPartitions|sparkSession|withColumn");

  private static List<String> packages() {
    return CLASSES.stream().map(JavaClass::getPackageName).distinct().sorted().toList();
  }

  /** What the comment at the top of its package-info allows. */
  private static List<String> allowedIn(String name) throws IOException {
    String module =
        name.startsWith(ROOT + ".mc2") || name.startsWith(ROOT + ".ml")
            ? "spark-mc2"
            : "spark-collectives";
    String info =
        Files.readString(
            Path.of("..", module, "src/main/java", name.replace('.', '/'), "package-info.java"));
    assertThat(info).startsWith("// May import: ").contains("/**");
    String list = info.substring("// May import: ".length(), info.indexOf(".\n\n"));
    return List.of(list.split(",\\s*(// )?", -1));
  }

  @ParameterizedTest
  @MethodSource("packages")
  void eachPackageImportsOnlyWhatItsInfoAllows(String name) throws IOException {
    Set<String> used =
        CLASSES.stream()
            .filter(each -> each.getPackageName().equals(name))
            .flatMap(each -> each.getDirectDependenciesFromSelf().stream())
            .map(dependency -> dependency.getTargetClass().getBaseComponentType().getPackageName())
            .filter(target -> !target.equals(name))
            .filter(target -> target.startsWith(ROOT) || target.startsWith("org.apache.spark"))
            .map(
                target ->
                    !target.startsWith(ROOT)
                        ? "Spark"
                        : target.equals(ROOT) ? "api" : target.substring(ROOT.length() + 1))
            .collect(Collectors.toSet());
    assertThat(used).isSubsetOf(allowedIn(name));
  }

  @Test
  void theOperatorsUseNothingOfTheCoresInternals() {
    noClasses()
        .that()
        .resideInAnyPackage(ROOT + ".mc2..", ROOT + ".ml..")
        .should()
        .dependOnClassesThat()
        .resideInAPackage(ROOT + ".internal..")
        .check(CLASSES);
  }

  @Test
  void sparksPrivateApiIsInOnePackage() {
    List<String> outside =
        CLASSES.stream()
            .filter(each -> !each.getPackageName().startsWith(ROOT + ".internal.spark"))
            .flatMap(each -> each.getAccessesFromSelf().stream())
            .filter(access -> access.getTargetOwner().getName().startsWith("org.apache.spark."))
            .filter(
                access -> {
                  String owner =
                      access.getTargetOwner().getName().substring("org.apache.spark.".length());
                  return !PUBLIC_CLASSES.matcher(owner).matches()
                      || !access.getName().matches(PUBLIC_METHODS.getOrDefault(owner, ".*"));
                })
            .map(
                access ->
                    access.getOriginOwner().getSimpleName()
                        + " uses "
                        + access.getTarget().getFullName())
            .toList();
    assertThat(outside).isEmpty();
  }

  @Test
  void theProbeSeesAllOfThatPackage() {
    assertThat(
            CLASSES.stream()
                .filter(each -> each.getPackageName().startsWith(ROOT + ".internal.spark"))
                .filter(
                    each ->
                        each.getCodeUnitCallsFromSelf().stream()
                            .anyMatch(
                                call ->
                                    call.getTargetOwner()
                                        .getName()
                                        .startsWith("org.apache.spark.")))
                .map(
                    each ->
                        each.getName()
                            .substring((ROOT + ".internal.spark.").length())
                            .replace('.', '/')))
        .containsExactlyInAnyOrderElementsOf(
            Stream.concat(SparkProbe.CLASSES.stream(), Stream.of("SparkProbe")).toList());
    noClasses().should().dependOnClassesThat().belongToAnyOf(StackWalker.class).check(CLASSES);
    noClasses()
        .that()
        .doNotHaveSimpleName("Reflective")
        .and()
        .doNotHaveSimpleName("SharedFile") // For the JDK's cleaner.
        .and()
        .resideOutsideOfPackages("..internal.objects..", "..internal.transport..") // Without Spark.
        .should()
        .callMethod(Method.class, "invoke", Object.class, Object[].class)
        .check(CLASSES);
  }

  @Test
  void thePartsOfTheControlPlaneFormNoCycle() {
    slices().matching(ROOT + ".internal.control.(*)").should().beFreeOfCycles().check(CLASSES);
  }

  @Test
  void internalPackagesFormNoCycle() {
    slices()
        .matching("io.sparkcollectives..internal.(*)..")
        .should()
        .beFreeOfCycles()
        .check(CLASSES);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "memory",
        "schedule",
        "engine",
        "transport",
        "control",
        "calls",
        "tiles",
        "device"
      })
  void lowerLayersKnowNothingOfSpark(String layer) {
    noClasses()
        .that()
        .resideInAPackage("..internal." + layer + "..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("org.apache.spark..", "scala..")
        .check(CLASSES);
  }

  @Test
  void schedulesDoNoInputOrOutput() {
    noClasses()
        .that()
        .resideInAPackage("..internal.schedule..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "java.io..", "java.nio..", "java.net..", "org.slf4j..", "..internal.transport..")
        .check(CLASSES);
  }
}
