package io.sparkcollectives.mc2;

import static io.sparkcollectives.mc2.Cases.biasType;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Runs the operator of a file of expected results, on any engine, and compares exactly. */
public final class Golden {
  private static final ObjectMapper JSON = new ObjectMapper();

  private Golden() {}

  public static List<Path> files() throws IOException {
    try (Stream<Path> files =
        Files.list(
            Path.of(System.getProperty("root", ".."), "spark-mc2/src/test/resources/golden"))) {
      return files.filter(file -> file.toString().endsWith(".json")).sorted().toList();
    }
  }

  public static int ranks(Path file) throws IOException {
    return JSON.readTree(file.toFile()).size();
  }

  /** Gives the engine that ran. */
  public static String check(Communicator comm, Path file, ElementType type) throws IOException {
    JsonNode mine = JSON.readTree(file.toFile()).get(comm.rank());
    String name = file.getFileName().toString();
    if (name.startsWith("grouped")) {
      return grouped(comm, mine, type);
    }
    int[] numbers =
        Pattern.compile("\\d")
            .matcher(name)
            .results()
            .mapToInt(match -> Integer.parseInt(match.group()))
            .toArray();
    Mesh mesh = Mesh.of(comm, numbers[0], numbers[1]);
    Tensor bias = tensor(mine.get("bias"), biasType(type));
    int experts = bias.shape()[0];
    int width = (int) bias.size() / experts;
    String engine = "";
    for (Tensor shaped : List.of(bias.reshape(experts, width), bias.reshape(experts, 1, width))) {
      engine =
          name.startsWith("bmm")
              ? batched(mesh, numbers[2], mine, shaped, type)
              : mirror(mesh, numbers[2], mine, shaped, type);
    }
    return engine;
  }

  private static String grouped(Communicator comm, JsonNode mine, ElementType type) {
    long[] ends = JSON.convertValue(mine.get("groupList"), long[].class);
    Tensor x = tensor(mine.get("x"), type);
    Tensor y = tensor(mine.get("y"), type);
    var builder =
        GroupedMatMulAllReduce.on(comm)
            .weights(tensors(mine.get("weights"), type))
            .biases(tensors(mine.get("biases"), biasType(type)));
    String engine = "";
    for (int splitItem = 0; splitItem < 4; splitItem++) {
      try (var op = builder.splitItem(splitItem).prepare()) {
        assertThat(splitItem % 2 == 1 ? op.run(List.of(x), ends) : op.run(cut(x, ends)))
            .isEqualTo(splitItem >= 2 ? List.of(y) : cut(y, ends));
        engine = op.engine();
      }
    }
    return engine;
  }

  private static String batched(
      Mesh mesh, int shardType, JsonNode mine, Tensor bias, ElementType type) {
    try (var op =
        BatchMatMulReduceScatterAllToAll.on(mesh)
            .weight(tensor(mine.get("weight"), type))
            .shardType(shardType)
            .bias(bias)
            .prepare()) {
      assertThat(op.run(tensor(mine.get("x"), type))).isEqualTo(tensor(mine.get("y"), type));
      return op.engine();
    }
  }

  private static String mirror(
      Mesh mesh, int shardType, JsonNode mine, Tensor bias, ElementType type) {
    try (var op =
        AllToAllAllGatherBatchMatMul.on(mesh)
            .weight(tensor(mine.get("weight"), type))
            .shardType(shardType)
            .bias(bias)
            .prepare()) {
      Tensor x = tensor(mine.get("x"), type);
      Tensor y = tensor(mine.get("y"), type);
      assertThat(op.run(x)).isEqualTo(y);
      assertThat(op.run(x, List.of(AllToAllAllGatherBatchMatMul.Output.values())))
          .containsExactly(y, tensor(mine.get("gathered"), type), y);
      return op.engine();
    }
  }

  private static Tensor tensor(JsonNode node, ElementType type) {
    return Tensor.of(
            JSON.convertValue(node.get("values"), double[].class),
            JSON.convertValue(node.get("shape"), int[].class))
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
}
