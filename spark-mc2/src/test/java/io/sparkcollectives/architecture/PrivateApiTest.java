package io.sparkcollectives.architecture;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import io.sparkcollectives.internal.spark.SparkProbe;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Spark's private API may change with any release, so only a few known packages call it. */
class PrivateApiTest {
  private static final JavaClasses CLASSES = ArchitectureTest.CLASSES;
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

  @Test
  void sparksPrivateApiIsInOnePackage() {
    List<String> outside =
        CLASSES.stream()
            .filter(each -> !each.getPackageName().startsWith(ROOT + ".internal.spark"))
            .filter(
                each -> !each.getSimpleName().equals("NearestJoinRule")) // A rule of Catalyst's.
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
}
