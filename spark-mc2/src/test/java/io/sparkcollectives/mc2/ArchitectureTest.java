package io.sparkcollectives.mc2;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ArchitectureTest {
  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
          .importPackages("io.sparkcollectives");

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
        "rendezvous",
        "calls",
        "pipeline",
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
