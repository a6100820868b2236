package io.sparkcollectives.blas;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import org.jspecify.annotations.Nullable;

/** A weight (K, N), and a bias with one dimension or none. */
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
