package io.sparkcollectives.spi;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.Arrays;
import java.util.function.BiConsumer;

/** Pads uneven blocks of rows to the longest, for vendors' operators that need equal blocks. */
public record EqualBlocks(BlockLayout uneven) {
  /** The rows of each padded block. */
  public int rows() {
    return Arrays.stream(uneven.counts()).max().orElse(0);
  }

  /** Allocates all padded blocks, with the model's type and row size. */
  public Tensor blank(Tensor model) {
    return Tensors.zerosLike(model, (long) uneven.blocks() * rows());
  }

  /** Passes each block of the unpadded matrix, and its place in the padded one, to the action. */
  public void forEach(Tensor tight, Tensor padded, BiConsumer<Span, Span> action) {
    int rows = rows();
    for (int block = 0; block < uneven.blocks(); block++) {
      action.accept(
          Span.of(tight.slice(uneven.start(block), uneven.end(block))),
          Span.of(padded.slice(block * rows, block * rows + uneven.count(block))));
    }
  }
}
