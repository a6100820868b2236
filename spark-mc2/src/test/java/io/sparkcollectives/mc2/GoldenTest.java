package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.local.LocalGroup;
import java.io.IOException;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class GoldenTest {
  static Stream<Arguments> cases() throws IOException {
    return Golden.files().stream()
        .flatMap(file -> Cases.TYPES.stream().map(type -> Arguments.of(file, type)));
  }

  @ParameterizedTest
  @MethodSource("cases")
  void onTheNativeLibraries(Path file, ElementType type) throws IOException {
    assertThat(LocalGroup.run(Golden.ranks(file), comm -> Golden.check(comm, file, type)))
        .allMatch(engine -> engine.startsWith(type == ElementType.FLOAT64 ? "OpenBLAS" : "oneDNN"));
  }

  @ParameterizedTest
  @MethodSource("cases")
  void onBreeze(Path file, ElementType type) throws IOException {
    assertThat(
            LocalGroup.of(Golden.ranks(file))
                .option("internal.matmul", "breeze")
                .run(comm -> Golden.check(comm, file, type)))
        .allMatch(engine -> engine.startsWith("Breeze"));
  }
}
