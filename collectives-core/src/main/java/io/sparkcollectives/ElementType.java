package io.sparkcollectives;

/** The type of a tensor's elements. */
public enum ElementType {
  // Stored tensors hold these names, or in Kryo their ordinals: a new type goes last.
  INT8(1),
  INT32(4),
  INT64(8),
  /** IEEE 754 half precision. */
  FLOAT16(2),
  /** The upper 16 bits of a float32. */
  BFLOAT16(2),
  FLOAT32(4),
  FLOAT64(8);

  private final int bytes;

  ElementType(int bytes) {
    this.bytes = bytes;
  }

  /** The size of one element in bytes. */
  public int bytes() {
    return bytes;
  }

  /** Whether this is INT8, INT32 or INT64. */
  public boolean isInteger() {
    return this == INT8 || this == INT32 || this == INT64;
  }
}
