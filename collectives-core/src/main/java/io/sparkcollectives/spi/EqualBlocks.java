package io.sparkcollectives.spi;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.Arrays;
import java.util.function.BiConsumer;

/** Uneven blocks of rows, each padded to the longest, as a vendor's operators want them. */
public record EqualBlocks(BlockLayout uneven) {
  public int rows() {
    return Arrays.stream(uneven.counts()).max().orElse(0);
  }

  /** Room for all padded blocks of a matrix like this one. */
  public Tensor blank(Tensor model) {
    return Tensors.zerosLike(model, (long) uneven.blocks() * rows());
  }

  /** Gives each block of the tight matrix with its place in the padded one. */
  public void forEach(Tensor tight, Tensor padded, BiConsumer<Span, Span> action) {
    int rows = rows();
    for (int block = 0; block < uneven.blocks(); block++) {
      action.accept(
          Span.of(tight.slice(uneven.start(block), uneven.end(block))),
          Span.of(padded.slice(block * rows, block * rows + uneven.count(block))));
    }
  }
}
