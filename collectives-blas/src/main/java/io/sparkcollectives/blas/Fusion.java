package io.sparkcollectives.blas;

import io.sparkcollectives.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A vendor's kernel for a matmul and its collective. It lives as long as its device. */
public interface Fusion {
  String engine();

  /**
   * A collective call that fills the outputs. Shapes are equal on all ranks. x and y are matrices,
   * except on a mesh, where they have one matrix for each expert.
   *
   * @param outputs null stands for an optional output that is not wanted
   */
  void run(List<Tensor> xs, List<? extends @Nullable Tensor> outputs);
}
