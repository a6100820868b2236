package io.sparkcollectives.architecture;

import static com.tngtech.archunit.core.domain.properties.HasName.Utils.namesOf;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.AccessTarget.CodeUnitAccessTarget;
import com.tngtech.archunit.core.domain.Dependency;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaCodeUnit;
import com.tngtech.archunit.core.domain.JavaCodeUnitAccess;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.jar.JarFile;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Holds the code to the layers of docs/architecture.md. Maven keeps Spark out of the lower two
 * modules.
 */
class ArchitectureTest {
  static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
          .withImportOption(location -> !location.contains("-tests.jar"))
          .importPackages("io.sparkcollectives");

  private static final String ROOT = "io.sparkcollectives";

  /** The packages of the core and of spark-collectives, each after all that it may import. */
  private static final List<String> LAYERS =
      List.of(
          "internal.util",
          "internal.storage",
          "",
          "internal.memory",
          "spi",
          "internal.settings",
          "internal.objects",
          "internal.schedule",
          "internal.transport",
          "internal.control",
          "internal.engine",
          "internal.calls",
          "internal.threads",
          "local",
          "internal.spark",
          "internal.rows",
          "internal.digest",
          "internal.placement",
          "internal.gang",
          "internal.spark.plan",
          "internal.reduce",
          "internal.python",
          "distributed");

  /**
   * What the devices, operators and estimators may use of those two modules, besides the public
   * API.
   */
  private static final Set<String> BOUNDARY =
      Set.of(
          "Rank",
          "Checkpointer",
          "Settings",
          "Setting",
          "Tensors",
          "BlockLayout",
          "GangJob",
          "GangRequest",
          "Placement",
          "PlanOperator",
          "Extension",
          "Frames",
          "VectorColumn",
          "Placer",
          "UnsafeRows",
          "TaskStore",
          "SideInput");

  private static String module(JavaClass type) {
    return type.getSource()
        .orElseThrow()
        .getUri()
        .toString()
        .replaceAll(".*/([a-z0-9-]+)/target/.*|.*/([a-z0-9-]+)/[0-9.]+/[^/]+\\.jar.*", "$1$2");
  }

  /** Each use of one of our classes by another. */
  private static Stream<Dependency> uses() {
    return CLASSES.stream()
        .flatMap(each -> each.getDirectDependenciesFromSelf().stream())
        .filter(use -> target(use).getPackageName().startsWith(ROOT));
  }

  private static JavaClass target(Dependency use) {
    return use.getTargetClass().getBaseComponentType();
  }

  private static String outermost(JavaClass type) {
    return type.getName().replaceAll(".*\\.|\\$.*", "");
  }

  /** -1 for the packages of the other modules. */
  private static int layer(JavaClass type) {
    String name = type.getPackageName().substring(ROOT.length()).replaceFirst("^\\.", "");
    return LAYERS.indexOf(name.startsWith("internal.control") ? "internal.control" : name);
  }

  @Test
  void noPackageLiesInTwoModules() {
    Map<String, Set<String>> modules =
        CLASSES.stream()
            .collect(
                Collectors.groupingBy(
                    JavaClass::getPackageName,
                    Collectors.mapping(ArchitectureTest::module, Collectors.toSet())));
    assertThat(modules).allSatisfy((name, found) -> assertThat(found).as(name).hasSize(1));
    assertThat(modules.values().stream().flatMap(Set::stream).distinct())
        .containsExactlyInAnyOrder(
            "collectives-core",
            "collectives-blas",
            "spark-collectives",
            "spark-collectives-ml",
            "spark-mc2");
  }

  @Test
  void noPackageIsInACircleOfImports() {
    slices().matching("io.(**)").should().beFreeOfCycles().check(CLASSES);
  }

  @Test
  void noLayerImportsOneAboveIt() {
    assertThat(
            CLASSES.stream()
                .filter(
                    each -> Set.of("collectives-core", "spark-collectives").contains(module(each))))
        .allMatch(each -> layer(each) >= 0, "is in a known layer");
    assertThat(
            uses()
                .filter(
                    use ->
                        layer(use.getOriginClass()) >= 0
                            && layer(target(use)) > layer(use.getOriginClass()))
                .map(Dependency::getDescription))
        .isEmpty();
  }

  @Test
  void theOtherModulesUseOnlyTheBoundary() {
    Set<String> used =
        uses()
            .filter(use -> layer(use.getOriginClass()) < 0 && layer(target(use)) >= 0)
            .map(ArchitectureTest::target)
            .filter(type -> type.getPackageName().matches(".*\\.(spi|internal\\.(?!util).*)"))
            .map(ArchitectureTest::outermost)
            .collect(Collectors.toCollection(TreeSet::new));
    assertThat(used).containsExactlyInAnyOrderElementsOf(BOUNDARY);
  }

  @Test
  void operatorsKnowNoEstimator() {
    noClasses()
        .that()
        .resideInAPackage(ROOT + ".mc2..")
        .should()
        .dependOnClassesThat()
        .resideInAPackage(ROOT + ".ml..")
        .check(CLASSES);
  }

  @Test
  void noTwoClassesHaveOneName() {
    // Builder is the one exception: each public operator has its own.
    assertThat(
            CLASSES.stream()
                .map(JavaClass::getSimpleName)
                .filter(name -> !name.matches("|package-info|Builder")))
        .doesNotHaveDuplicates();
  }

  /** Beside our plain Maven artifacts, Spark's own Guava comes first on the class path. */
  @Test
  void weCallOnlyWhatGuava14Has() throws IOException {
    JavaClasses old;
    try (JarFile jar = new JarFile("target/guava-14/guava.jar")) {
      old = new ClassFileImporter().importJar(jar);
    }
    List<JavaCodeUnitAccess<?>> calls =
        CLASSES.stream()
            .flatMap(each -> each.getCodeUnitAccessesFromSelf().stream())
            .filter(call -> call.getTargetOwner().getPackageName().startsWith("com.google.common"))
            .toList();
    assertThat(calls).isNotEmpty().allMatch(call -> has(old, call.getTarget()), "is in Guava 14");
  }

  private static boolean has(JavaClasses library, CodeUnitAccessTarget call) {
    String owner = call.getOwner().getName();
    return library.contain(owner)
        && library.get(owner).getAllMembers().stream()
            .anyMatch(
                member ->
                    member instanceof JavaCodeUnit code
                        && code.getName().equals(call.getName())
                        && code.getRawReturnType()
                            .getName()
                            .equals(call.getRawReturnType().getName())
                        && namesOf(code.getRawParameterTypes())
                            .equals(namesOf(call.getRawParameterTypes())));
  }

  @Test
  void tilesKnowNothingOfSpark() {
    noClasses()
        .that()
        .resideInAPackage("..internal.tiles..")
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
