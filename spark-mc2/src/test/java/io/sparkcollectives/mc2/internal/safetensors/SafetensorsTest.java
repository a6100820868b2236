package io.sparkcollectives.mc2.internal.safetensors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.sparkcollectives.ElementType;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class SafetensorsTest {
  private static final String HEADER =
      """
      {"__metadata__":{"format":"pt"},"a":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},\
      "b":{"dtype":"BF16","shape":[4],"data_offsets":[24,32]}}\
      """;

  private static byte[] file(String header, int dataBytes) {
    byte[] json = header.getBytes(StandardCharsets.UTF_8);
    return ByteBuffer.allocate(8 + json.length + dataBytes)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putLong(json.length)
        .put(json)
        .array();
  }

  private static List<StoredTensor> read(byte[] bytes) throws IOException {
    List<StoredTensor> tensors =
        Safetensors.readHeader("model", bytes.length, new ByteArrayInputStream(bytes));
    tensors.forEach(StoredTensor::type);
    return tensors;
  }

  @Test
  void findsEachTensor() throws IOException {
    StoredTensor b = read(file(HEADER, 32)).get(1);
    assertThat(b.type()).isEqualTo(ElementType.BFLOAT16);
    assertThat(b.start()).isEqualTo(8 + HEADER.length() + 24);
  }

  static Stream<Arguments> malformed() {
    return Stream.of(
        Arguments.of(new byte[3], "3 bytes; expected at least 8"),
        Arguments.of("version https://git-lfs".getBytes(StandardCharsets.UTF_8), "Git LFS"),
        Arguments.of("label,p0,p1\n1,2,3".getBytes(StandardCharsets.UTF_8), "expected at most 9"),
        Arguments.of(file(HEADER, 30), "[24, 32]; expected a range within the 30 bytes"),
        Arguments.of(file(HEADER, 33), "where its last tensor ends"),
        Arguments.of(file("[]", 0), "expected an object"),
        Arguments.of(file("", 0), "expected an object"),
        Arguments.of(file("[".repeat(100_000), 0), "not valid JSON"),
        Arguments.of(file(HEADER.replace("\"b\"", "\"a\""), 32), "'a' twice"),
        Arguments.of(file(HEADER.replace("[24,32]", "[20,28]"), 32), "'b' starts at byte"),
        Arguments.of(file(HEADER.replace("[2,3]", "[-2,-3]"), 32), "'-2' in its shape"),
        Arguments.of(file(HEADER.replace("[2,3]", "[2,4]"), 32), "24 bytes; expected 32"),
        Arguments.of(file(HEADER.replace("[2,3]", "[4611686018427387910]"), 32), "below 2^31"),
        Arguments.of(file(HEADER.replace("BF16", "I16"), 32), "dtype I16; expected F64"));
  }

  @ParameterizedTest
  @MethodSource("malformed")
  void saysWhatIsWrong(byte[] bytes, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(bytes))
        .withMessageContainingAll("model", message);
  }

  @Test
  void aFileThatEndsBeforeItsLengthSaysSo() {
    byte[] bytes = file(HEADER, 32);
    for (int left : new int[] {4, 20}) {
      assertThatIllegalArgumentException()
          .isThrownBy(
              () ->
                  Safetensors.readHeader(
                      "model", bytes.length, new ByteArrayInputStream(bytes, 0, left)))
          .withMessageContainingAll("model", "cut short");
    }
  }

  @Test
  void damagedFilesAreRefusedOrStayInBounds() throws IOException {
    Random random = new Random(1);
    byte[] likely = "0123456789-,[]{}\":e.".getBytes(StandardCharsets.UTF_8);
    int refused = 0;
    for (int i = 0; i < 20_000; i++) {
      byte[] bytes = file(HEADER, 32);
      for (int changes = 1 + random.nextInt(3); changes > 0; changes--) {
        bytes[random.nextInt(bytes.length)] =
            random.nextBoolean() ? (byte) random.nextInt() : likely[random.nextInt(likely.length)];
      }
      byte[] damaged =
          random.nextInt(10) == 0 ? Arrays.copyOf(bytes, random.nextInt(bytes.length)) : bytes;
      try {
        assertThat(read(damaged))
            .allMatch(
                tensor -> tensor.start() >= 8 && tensor.start() + tensor.bytes() <= damaged.length);
      } catch (IllegalArgumentException e) {
        assertThat(e).hasMessageContaining("model");
        refused++;
      }
    }
    assertThat(refused).isBetween(10_000, 19_999);
  }
}
