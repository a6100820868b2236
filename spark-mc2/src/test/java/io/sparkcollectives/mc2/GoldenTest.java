package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.local.LocalGroup;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class GoldenTest {
  private static final List<ElementType> TYPES =
      List.of(ElementType.FLOAT16, ElementType.BFLOAT16, ElementType.FLOAT32, ElementType.FLOAT64);

  private static Stream<Arguments> cases(String prefix) throws IOException {
    try (Stream<Path> files = Files.list(Path.of("src/test/resources/golden"))) {
      return files
          .filter(file -> file.getFileName().toString().startsWith(prefix))
          .sorted()
          .toList()
          .stream()
          .flatMap(
              file ->
                  TYPES.stream()
                      .flatMap(
                          type ->
                              Stream.of("native", "breeze")
                                  .map(engine -> Arguments.of(file, type, engine))));
    }
  }

  static Stream<Arguments> grouped() throws IOException {
    return cases("grouped");
  }

  static Stream<Arguments> batched() throws IOException {
    return cases("bmm");
  }

  private static Tensor tensor(JsonNode node, ElementType type) {
    ObjectMapper json = new ObjectMapper();
    return Tensor.of(
            json.convertValue(node.get("values"), double[].class),
            json.convertValue(node.get("shape"), int[].class))
        .to(type);
  }

  private static List<Tensor> tensors(JsonNode list, ElementType type) {
    return IntStream.range(0, list.size()).mapToObj(i -> tensor(list.get(i), type)).toList();
  }

  private static List<Tensor> cut(Tensor packed, long[] ends) {
    return IntStream.range(0, ends.length)
        .mapToObj(g -> packed.slice(g == 0 ? 0 : (int) ends[g - 1], (int) ends[g]))
        .toList();
  }

  private static ElementType biasType(ElementType type) {
    return type == ElementType.BFLOAT16 ? ElementType.FLOAT32 : type;
  }

  private static String expectedEngine(ElementType type, String engine) {
    if (engine.equals("breeze")) {
      return "Breeze";
    }
    return type == ElementType.FLOAT64 ? "OpenBLAS" : "oneDNN";
  }

  @ParameterizedTest
  @MethodSource("grouped")
  void groupedMatMulAllReduce(Path file, ElementType type, String engine) throws IOException {
    JsonNode ranks = new ObjectMapper().readTree(file.toFile());
    LocalGroup.of(ranks.size())
        .option("internal.matmul", engine)
        .forEach(
            comm -> {
              JsonNode mine = ranks.get(comm.rank());
              long[] ends = new ObjectMapper().convertValue(mine.get("groupList"), long[].class);
              Tensor x = tensor(mine.get("x"), type);
              Tensor y = tensor(mine.get("y"), type);
              var builder =
                  GroupedMatMulAllReduce.on(comm)
                      .weights(tensors(mine.get("weights"), type))
                      .biases(tensors(mine.get("biases"), biasType(type)));
              for (int splitItem = 0; splitItem < 4; splitItem++) {
                try (var op = builder.splitItem(splitItem).prepare()) {
                  assertThat(op.engine()).startsWith(expectedEngine(type, engine));
                  assertThat(splitItem % 2 == 1 ? op.run(List.of(x), ends) : op.run(cut(x, ends)))
                      .isEqualTo(splitItem >= 2 ? List.of(y) : cut(y, ends));
                }
              }
            });
  }

  @ParameterizedTest
  @MethodSource("batched")
  void batchMatMulReduceScatterAllToAll(Path file, ElementType type, String engine)
      throws IOException {
    JsonNode ranks = new ObjectMapper().readTree(file.toFile());
    int[] numbers =
        Pattern.compile("\\d")
            .matcher(file.getFileName().toString())
            .results()
            .mapToInt(match -> Integer.parseInt(match.group()))
            .toArray();
    LocalGroup.of(ranks.size())
        .option("internal.matmul", engine)
        .forEach(
            comm -> {
              JsonNode mine = ranks.get(comm.rank());
              Tensor bias = tensor(mine.get("bias"), biasType(type));
              int experts = bias.shape()[0];
              int width = (int) bias.size() / experts;
              var builder =
                  BatchMatMulReduceScatterAllToAll.on(Mesh.of(comm, numbers[0], numbers[1]))
                      .weight(tensor(mine.get("weight"), type))
                      .shardType(numbers[2]);
              for (Tensor shaped :
                  List.of(bias.reshape(experts, width), bias.reshape(experts, 1, width))) {
                try (var op = builder.bias(shaped).prepare()) {
                  assertThat(op.engine()).startsWith(expectedEngine(type, engine));
                  assertThat(op.run(tensor(mine.get("x"), type)))
                      .isEqualTo(tensor(mine.get("y"), type));
                }
              }
            });
  }
}
