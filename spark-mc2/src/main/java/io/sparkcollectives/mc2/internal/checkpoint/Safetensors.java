package io.sparkcollectives.mc2.internal.checkpoint;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.internal.memory.Shapes;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * The header of a safetensors file: 8 bytes of length, then JSON that gives each tensor's dtype,
 * shape and byte range in the rest of the file.
 */
public final class Safetensors {
  /** The format's own limit. */
  private static final long MAX_HEADER_BYTES = 100_000_000;

  static final ObjectMapper JSON =
      new ObjectMapper()
          .enable(JsonParser.Feature.STRICT_DUPLICATE_DETECTION)
          .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

  private Safetensors() {}

  /** Reads from the start of a file of {@code fileBytes}; a malformed one is a bad argument. */
  public static List<StoredTensor> readHeader(String file, long fileBytes, InputStream in)
      throws IOException {
    if (fileBytes < Long.BYTES) {
      throw malformed(file, "it has " + fileBytes + " bytes; expected at least 8");
    }
    byte[] first = in.readNBytes(Long.BYTES);
    if (new String(first, StandardCharsets.US_ASCII).equals("version ")) {
      throw malformed(
          file, "it is a Git LFS pointer; expected the weights, which 'git lfs pull' fetches");
    }
    long length = ByteBuffer.wrap(first).order(ByteOrder.LITTLE_ENDIAN).getLong();
    long most = Math.min(MAX_HEADER_BYTES, fileBytes - Long.BYTES);
    if (length < 0 || length > most) {
      throw malformed(
          file,
          "its header claims "
              + Long.toUnsignedString(length)
              + " bytes; expected at most "
              + most);
    }
    List<StoredTensor> tensors = new ArrayList<>();
    JsonNode header = parse(file, in.readNBytes((int) length));
    for (Map.Entry<String, JsonNode> entry : header.properties()) {
      if (!entry.getKey().equals("__metadata__")) {
        tensors.add(tensor(file, entry.getKey(), entry.getValue(), Long.BYTES + length, fileBytes));
      }
    }
    checkLayout(file, tensors, Long.BYTES + length, fileBytes);
    return tensors;
  }

  private static JsonNode parse(String file, byte[] bytes) {
    try {
      JsonNode header = JSON.readTree(new String(bytes, StandardCharsets.UTF_8));
      if (!header.isObject()) {
        throw malformed(
            file, "its header is JSON of kind " + header.getNodeType() + "; expected an object");
      }
      return header;
    } catch (JsonProcessingException e) {
      throw malformed(file, "its header is not valid JSON (" + e.getOriginalMessage() + ")");
    }
  }

  private static StoredTensor tensor(
      String file, String name, JsonNode entry, long dataStart, long fileBytes) {
    long[] shape = naturals(file, name, entry, "shape");
    long[] range = naturals(file, name, entry, "data_offsets");
    if (range.length != 2 || range[0] > range[1] || range[1] > fileBytes - dataStart) {
      throw malformed(
          file,
          "tensor '"
              + name
              + "' has data_offsets "
              + Arrays.toString(range)
              + "; expected a range within the "
              + (fileBytes - dataStart)
              + " bytes of data. Is the file cut short?");
    }
    return new StoredTensor(
        file,
        name,
        entry.path("dtype").asText("none"),
        shape,
        dataStart + range[0],
        range[1] - range[0]);
  }

  private static long[] naturals(String file, String name, JsonNode entry, String field) {
    JsonNode list = entry.path(field);
    List<JsonNode> items = IntStream.range(0, list.size()).mapToObj(list::path).toList();
    if (!list.isArray()
        || items.size() > Shapes.MAX_DIMENSIONS
        || !items.stream()
            .allMatch(
                item -> item.isIntegralNumber() && item.canConvertToLong() && item.asLong() >= 0)) {
      throw malformed(
          file,
          String.format(
              Locale.ROOT,
              "tensor '%s' has %s '%.80s'; expected a short list of whole numbers",
              name,
              field,
              list));
    }
    return items.stream().mapToLong(JsonNode::asLong).toArray();
  }

  /** The format allows neither overlaps nor gaps. */
  private static void checkLayout(
      String file, List<StoredTensor> tensors, long dataStart, long fileBytes) {
    tensors.sort(
        Comparator.comparingLong(StoredTensor::start).thenComparingLong(StoredTensor::bytes));
    long end = dataStart;
    for (StoredTensor tensor : tensors) {
      if (tensor.start() != end) {
        throw malformed(
            file,
            "tensor '"
                + tensor.name()
                + "' starts at byte "
                + tensor.start()
                + "; expected "
                + end
                + ", where the one before ends");
      }
      end += tensor.bytes();
    }
    if (end != fileBytes) {
      throw malformed(
          file, "it has " + fileBytes + " bytes; expected " + end + ", where its last tensor ends");
    }
  }

  private static IllegalArgumentException malformed(String file, String reason) {
    return new IllegalArgumentException(
        file + " is not a valid safetensors file: " + reason + (reason.endsWith("?") ? "" : "."));
  }
}
