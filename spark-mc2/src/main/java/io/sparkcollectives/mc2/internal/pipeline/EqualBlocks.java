package io.sparkcollectives.mc2.internal.pipeline;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.util.Partition;
import java.util.Arrays;
import java.util.function.BiConsumer;

/** Uneven blocks of rows, each padded to the longest, as a vendor's operators want them. */
record EqualBlocks(Partition uneven) {
  int rows() {
    return Arrays.stream(uneven.counts()).max().orElse(0);
  }

  /** Room for all padded blocks of a matrix like this one. */
  Tensor blank(Tensor model) {
    return Tensors.zerosLike(model, (long) uneven.blocks() * rows());
  }

  /** Gives each block of the tight matrix with its place in the padded one. */
  void forEach(Tensor tight, Tensor padded, BiConsumer<Span, Span> action) {
    int rows = rows();
    for (int block = 0; block < uneven.blocks(); block++) {
      action.accept(
          Tensors.span(tight.slice(uneven.start(block), uneven.end(block))),
          Tensors.span(padded.slice(block * rows, block * rows + uneven.count(block))));
    }
  }
}
