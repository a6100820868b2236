package io.sparkcollectives.mc2.internal.safetensors;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.google.errorprone.annotations.FormatMethod;
import com.google.errorprone.annotations.FormatString;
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
final class Safetensors {
  /** The format's own limit. */
  private static final long MAX_HEADER_BYTES = 100_000_000;

  /** A limit several times above what the largest models have in all their shards. */
  private static final int MAX_TENSORS = 1_000_000;

  /** Bounds the memory for a shape. No tensor comes near it. */
  private static final int MAX_DIMENSIONS = 16;

  private static final JsonFactory JSON =
      JsonFactory.builder().disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES).build();

  private Safetensors() {}

  /** Reads the header from the start of a file. A malformed header is a bad argument. */
  public static List<StoredTensor> readHeader(String file, long fileBytes, InputStream in)
      throws IOException {
    if (fileBytes < Long.BYTES) {
      throw malformed(file, "it has %d bytes; expected at least 8", fileBytes);
    }
    byte[] first = read(file, in, Long.BYTES);
    if (new String(first, StandardCharsets.US_ASCII).equals("version ")) {
      throw malformed(
          file, "it is a Git LFS pointer; expected the weights, which 'git lfs pull' fetches");
    }
    long length = ByteBuffer.wrap(first).order(ByteOrder.LITTLE_ENDIAN).getLong();
    long maxLength = Math.min(MAX_HEADER_BYTES, fileBytes - Long.BYTES);
    if (length < 0 || length > maxLength) {
      throw malformed(
          file,
          "its header claims %s bytes; expected at most %d",
          Long.toUnsignedString(length),
          maxLength);
    }
    try (JsonParser json = JSON.createParser(read(file, in, (int) length))) {
      List<StoredTensor> tensors = tensors(file, json, Long.BYTES + length, fileBytes);
      checkLayout(file, tensors, Long.BYTES + length, fileBytes);
      return tensors;
    } catch (JsonProcessingException e) {
      throw malformed(file, "its header is not valid JSON (%s)", e.getOriginalMessage());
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
        throw malformed(file, "its header has '%s' twice; expected each name once", name);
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
        case "shape" -> shape = wholeNumbers(file, name, field, json);
        case "data_offsets" -> range = wholeNumbers(file, name, field, json);
        default -> {
          json.skipChildren();
          continue;
        }
      }
      json.skipChildren();
      if (!fields.add(field)) {
        throw malformed(file, "tensor '%s' has %s twice; expected it once", name, field);
      }
    }
    if (shape == null || range == null) {
      throw malformed(file, "tensor '%s' lacks its shape or its data_offsets", name);
    }
    if (range.length != 2 || range[0] > range[1] || range[1] > fileBytes - dataStart) {
      throw malformed(
          file,
          "tensor '%s' has data_offsets %s; expected a range within the %d bytes of data. Is the file cut short?",
          name,
          Arrays.toString(range),
          fileBytes - dataStart);
    }
    return new StoredTensor(file, name, dtype, shape, dataStart + range[0], range[1] - range[0]);
  }

  private static long[] wholeNumbers(String file, String name, String field, JsonParser json)
      throws IOException {
    LongStream.Builder items = LongStream.builder();
    if (json.isExpectedStartArrayToken()) {
      for (int count = 0;
          json.nextToken() == JsonToken.VALUE_NUMBER_INT
              && count < MAX_DIMENSIONS
              && json.getLongValue() >= 0;
          count++) {
        items.add(json.getLongValue());
      }
    }
    if (json.currentToken() != JsonToken.END_ARRAY) {
      throw malformed(
          file,
          "tensor '%s' has '%.80s' in its %s; expected a short list of whole numbers",
          name,
          json.getText(),
          field);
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
            "tensor '%s' starts at byte %d; expected %d, where the one before ends",
            tensor.name(),
            tensor.start(),
            end);
      }
      end += tensor.bytes();
    }
    if (end != fileBytes) {
      throw malformed(
          file, "it has %d bytes; expected %d, where its last tensor ends", fileBytes, end);
    }
  }

  @FormatMethod
  private static IllegalArgumentException malformed(
      String file, @FormatString String format, Object... arguments) {
    String reason = String.format(Locale.ROOT, format, arguments);
    return new IllegalArgumentException(
        file + " is not a valid safetensors file: " + reason + (reason.endsWith("?") ? "" : "."));
  }
}
