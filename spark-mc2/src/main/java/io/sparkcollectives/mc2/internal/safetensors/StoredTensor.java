package io.sparkcollectives.mc2.internal.safetensors;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.Map;

/** Where one tensor of a checkpoint is stored. {@code start} is its offset in the file. */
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

  /** Returns the element type. Refuses one that is not floating, or a size that does not fit. */
  public ElementType type() {
    ElementType type = FLOATING.get(dtype);
    if (type == null) {
      throw Checks.badArgument(
          "Tensor '%s' in %s has dtype %s; expected F64, F32, F16 or BF16.", name, file, dtype);
    }
    BigInteger needed = BigInteger.valueOf(type.bytes());
    for (long dimension : shape) {
      require(
          dimension <= Integer.MAX_VALUE,
          "Tensor '%s' in %s has shape %s; expected dimensions below 2^31.",
          name,
          file,
          Arrays.toString(shape));
      needed = needed.multiply(BigInteger.valueOf(dimension));
    }
    require(
        needed.equals(BigInteger.valueOf(bytes)),
        "Tensor '%s' in %s has %d bytes; expected %s for %s%s.",
        name,
        file,
        bytes,
        needed,
        dtype,
        Arrays.toString(shape));
    return type;
  }

  /** The part from {@code from} to {@code to} along the first dimension. */
  public StoredTensor slice(long from, long to) {
    long step = shape[0] == 0 ? 0 : bytes / shape[0];
    long[] sliced = shape.clone();
    sliced[0] = to - from;
    return new StoredTensor(file, name, dtype, sliced, start + from * step, (to - from) * step);
  }

  /** The part at one index of the first dimension, which is dropped. */
  public StoredTensor get(int index) {
    StoredTensor one = slice(index, index + 1L);
    return new StoredTensor(
        file, name, dtype, Arrays.copyOfRange(shape, 1, shape.length), one.start, one.bytes);
  }
}
