package io.sparkcollectives.blas;

import io.sparkcollectives.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A vendor's fused operator with its weights. It lives as long as its device. */
public interface Fusion {
  String engine();

  /**
   * A collective call that fills the outputs. Shapes are those of the public operator, with
   * matrices for x and y unless it runs on a mesh, and equal on all ranks.
   *
   * @param outputs null for an optional one that is not wanted
   */
  void run(List<Tensor> xs, List<? extends @Nullable Tensor> outputs);
}
