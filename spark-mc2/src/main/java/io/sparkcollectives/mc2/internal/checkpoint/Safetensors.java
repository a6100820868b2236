package io.sparkcollectives.mc2.internal.checkpoint;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Checks;
import java.io.CharConversionException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.LongStream;

/**
 * The header of a safetensors file: 8 bytes of length, then JSON that gives each tensor's dtype,
 * shape and byte range in the rest of the file. It is parsed as a stream, because a tree of the
 * largest header would fill gigabytes.
 */
public final class Safetensors {
  /** The format's own limit. */
  private static final long MAX_HEADER_BYTES = 100_000_000;

  /** Several times what the largest models have in all their shards. */
  private static final int MAX_TENSORS = 1_000_000;

  private static final JsonFactory JSON =
      JsonFactory.builder().disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES).build();

  private Safetensors() {}

  /** Reads from the start of a file of {@code fileBytes}; a malformed one is a bad argument. */
  public static List<StoredTensor> readHeader(String file, long fileBytes, InputStream in)
      throws IOException {
    if (fileBytes < Long.BYTES) {
      throw malformed(file, "it has " + fileBytes + " bytes; expected at least 8");
    }
    byte[] first = read(file, in, Long.BYTES);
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
    try (JsonParser json = JSON.createParser(read(file, in, (int) length))) {
      List<StoredTensor> tensors = tensors(file, json, Long.BYTES + length, fileBytes);
      checkLayout(file, tensors, Long.BYTES + length, fileBytes);
      return tensors;
    } catch (JsonProcessingException e) {
      throw malformed(file, "its header is not valid JSON (" + e.getOriginalMessage() + ")");
    } catch (CharConversionException e) {
      throw malformed(file, "its header is not text");
    }
  }

  private static byte[] read(String file, InputStream in, int count) throws IOException {
    byte[] bytes = new byte[count];
    if (in.readNBytes(bytes, 0, count) < count) {
      throw malformed(file, "it ends within its header. Is the file cut short?");
    }
    return bytes;
  }

  private static List<StoredTensor> tensors(
      String file, JsonParser json, long dataStart, long fileBytes) throws IOException {
    if (json.nextToken() != JsonToken.START_OBJECT) {
      json.skipChildren();
      throw malformed(file, "its header is another kind of JSON; expected an object");
    }
    List<StoredTensor> tensors = new ArrayList<>();
    Set<String> names = new HashSet<>();
    for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
      json.nextToken();
      if (!names.add(name)) {
        throw malformed(file, "its header has '" + name + "' twice; expected each name once");
      } else if (name.equals("__metadata__")) {
        json.skipChildren();
      } else if (tensors.size() == MAX_TENSORS) {
        throw Checks.badArgument(
            "%s has more than %,d tensors, which is the limit.", file, MAX_TENSORS);
      } else {
        tensors.add(tensor(file, name, json, dataStart, fileBytes));
      }
    }
    if (json.nextToken() != null) {
      throw malformed(file, "its header is not valid JSON (more follows the object)");
    }
    return tensors;
  }

  private static StoredTensor tensor(
      String file, String name, JsonParser json, long dataStart, long fileBytes)
      throws IOException {
    String dtype = "none";
    long[] shape = null;
    long[] range = null;
    Set<String> fields = new HashSet<>();
    boolean isObject = json.isExpectedStartObjectToken();
    while (isObject && json.nextToken() == JsonToken.FIELD_NAME) {
      String field = json.currentName();
      json.nextToken();
      switch (field) {
        case "dtype" -> dtype = json.getText().intern();
        case "shape" -> shape = naturals(file, name, field, json);
        case "data_offsets" -> range = naturals(file, name, field, json);
        default -> {
          json.skipChildren();
          continue;
        }
      }
      json.skipChildren();
      if (!fields.add(field)) {
        throw malformed(file, "tensor '" + name + "' has " + field + " twice; expected it once");
      }
    }
    if (shape == null || range == null) {
      throw malformed(file, "tensor '" + name + "' lacks its shape or its data_offsets");
    }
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
    return new StoredTensor(file, name, dtype, shape, dataStart + range[0], range[1] - range[0]);
  }

  private static long[] naturals(String file, String name, String field, JsonParser json)
      throws IOException {
    LongStream.Builder items = LongStream.builder();
    if (json.isExpectedStartArrayToken()) {
      for (int count = 0;
          json.nextToken() == JsonToken.VALUE_NUMBER_INT
              && count < Shapes.MAX_DIMENSIONS
              && json.getLongValue() >= 0;
          count++) {
        items.add(json.getLongValue());
      }
    }
    if (json.currentToken() != JsonToken.END_ARRAY) {
      throw malformed(
          file,
          String.format(
              Locale.ROOT,
              "tensor '%s' has '%.80s' in its %s; expected a short list of whole numbers",
              name,
              json.getText(),
              field));
    }
    return items.build().toArray();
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
