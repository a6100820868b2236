package io.sparkcollectives.mc2.internal.checkpoint;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Map;

/**
 * Where one tensor of a checkpoint lies.
 *
 * @param start the position of its first byte in the file
 */
public record StoredTensor(
    String file, String name, String dtype, long[] shape, long start, long bytes)
    implements Serializable {
  private static final Map<String, ElementType> FLOATING =
      Map.of(
          "F64",
          ElementType.FLOAT64,
          "F32",
          ElementType.FLOAT32,
          "F16",
          ElementType.FLOAT16,
          "BF16",
          ElementType.BFLOAT16);

  /** Checks that we can read it: floating, and with as many bytes as its shape needs. */
  public ElementType type() {
    ElementType type = FLOATING.get(dtype);
    if (type == null) {
      throw Checks.badArgument(
          "Tensor '%s' in %s has dtype %s; expected F64, F32, F16 or BF16.", name, file, dtype);
    }
    java.math.BigInteger needed = java.math.BigInteger.valueOf(type.bytes());
    for (long dimension : shape) {
      require(
          dimension <= Integer.MAX_VALUE,
          "Tensor '%s' in %s has shape %s; expected dimensions below 2^31.",
          name,
          file,
          Arrays.toString(shape));
      needed = needed.multiply(java.math.BigInteger.valueOf(dimension));
    }
    require(
        needed.equals(java.math.BigInteger.valueOf(bytes)),
        "Tensor '%s' in %s has %d bytes; expected %s for %s%s.",
        name,
        file,
        bytes,
        needed,
        dtype,
        Arrays.toString(shape));
    return type;
  }

  /** Those from {@code from} to {@code to} along the first dimension. */
  StoredTensor slice(long from, long to) {
    long step = shape[0] == 0 ? 0 : bytes / shape[0];
    long[] sliced = shape.clone();
    sliced[0] = to - from;
    return new StoredTensor(file, name, dtype, sliced, start + from * step, (to - from) * step);
  }

  /** One along the first dimension, which it loses. */
  public StoredTensor get(int index) {
    StoredTensor one = slice(index, index + 1L);
    return new StoredTensor(
        file, name, dtype, Arrays.copyOfRange(shape, 1, shape.length), one.start, one.bytes);
  }
}
