package io.sparkcollectives;

import static io.sparkcollectives.internal.util.Checks.require;

import com.esotericsoftware.kryo.DefaultSerializer;
import com.esotericsoftware.kryo.serializers.JavaSerializer;
import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;

/** A sparse vector: a list of indices with their values. Every other position holds zero. */
@DefaultSerializer(JavaSerializer.class)
public final class SparseTensor implements Serializable {
  private static final long serialVersionUID = 1;

  private final int length;
  private final int[] indices;
  private final Tensor values;

  private SparseTensor(int length, int[] indices, Tensor values) {
    this.length = length;
    this.indices = indices;
    this.values = values;
  }

  /** Wraps strictly increasing indices below {@code length}, and one value for each. */
  public static SparseTensor of(int length, int[] indices, Tensor values) {
    require(length >= 0, "length is %d; expected 0 or more.", length);
    require(
        Checks.present(indices, "indices").length == Checks.present(values, "values").size(),
        "There are %d indices but %d values; expected one value for each index.",
        indices.length,
        values.size());
    for (int i = 0; i < indices.length; i++) {
      int least = i == 0 ? 0 : indices[i - 1] + 1;
      if (indices[i] < least || indices[i] >= length) {
        throw Checks.badArgument(
            "indices[%d] is %d; expected at least %d and below the length %d, in increasing order.",
            i, indices[i], least, length);
      }
    }
    return new SparseTensor(length, indices.clone(), values.reshape(indices.length));
  }

  /** The length of the whole vector, zeros included. */
  public int length() {
    return length;
  }

  /** A copy of the indices, in increasing order. */
  public int[] indices() {
    return indices.clone();
  }

  /** One value for each index, not copied. */
  public Tensor values() {
    return values;
  }

  /** A new one-dimensional tensor of the whole vector. */
  public Tensor toDense() {
    Tensor dense = Tensor.zeros(values.elementType(), length);
    Span from = Span.of(values);
    Span into = Span.of(dense);
    for (int i = 0; i < indices.length; i++) {
      from.copyTo(i, into, indices[i], 1);
    }
    return dense;
  }

  @Override
  public String toString() {
    return "SparseTensor of length " + length + " with values " + values;
  }
}
