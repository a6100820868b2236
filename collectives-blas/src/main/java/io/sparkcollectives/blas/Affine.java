package io.sparkcollectives.blas;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import org.jspecify.annotations.Nullable;

/** One layer, x · weight + bias. The weight has shape (K, N), and the bias one dimension. */
public record Affine(Tensor weight, @Nullable Tensor bias) {
  public int k() {
    return weight.shape()[0];
  }

  public int n() {
    return weight.shape()[1];
  }

  public ElementType type() {
    return weight.elementType();
  }
}
