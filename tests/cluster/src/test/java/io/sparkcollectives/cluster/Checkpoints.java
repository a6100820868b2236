package io.sparkcollectives.cluster;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

/** Writes safetensors files. */
final class Checkpoints {
  private Checkpoints() {}

  /** A matrix of multiples of 1/16, which every floating type holds exactly. */
  static Tensor matrix(long seed, int rows, int columns) {
    return Tensor.of(
        new Random(seed).ints((long) rows * columns, -16, 17).mapToDouble(i -> i / 16.0).toArray(),
        rows,
        columns);
  }

  static Path write(Path file, String dtype, Map<String, Tensor> tensors) throws IOException {
    int values = (int) tensors.values().stream().mapToLong(Tensor::size).sum();
    ByteBuffer data = ByteBuffer.allocate(4 * values).order(ByteOrder.LITTLE_ENDIAN);
    Map<String, Object> header = new LinkedHashMap<>();
    new TreeMap<>(tensors)
        .forEach(
            (name, tensor) -> {
              int start = data.position();
              switch (dtype) {
                case "F32" -> data.asFloatBuffer().put(tensor.toFloatArray());
                case "F16" ->
                    data.asShortBuffer().put(tensor.to(ElementType.FLOAT16).asShortBuffer());
                default ->
                    data.asShortBuffer().put(tensor.to(ElementType.BFLOAT16).asShortBuffer());
              }
              data.position(start + (int) tensor.size() * (dtype.equals("F32") ? 4 : 2));
              header.put(
                  name,
                  Map.of(
                      "dtype",
                      dtype,
                      "shape",
                      tensor.shape(),
                      "data_offsets",
                      List.of(start, data.position())));
            });
    byte[] json = new ObjectMapper().writeValueAsBytes(header);
    return Files.write(
        file,
        ByteBuffer.allocate(8 + json.length + data.position())
            .order(ByteOrder.LITTLE_ENDIAN)
            .putLong(json.length)
            .put(json)
            .put(data.flip())
            .array());
  }
}
