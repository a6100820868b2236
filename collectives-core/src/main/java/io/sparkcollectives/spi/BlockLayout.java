package io.sparkcollectives.spi;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Fingerprint;
import java.io.Serializable;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/** A range from 0 cut into consecutive blocks, such as the rows of a tensor among the ranks. */
public final class BlockLayout implements Serializable {
  private static final long serialVersionUID = 1;
  private final int[] starts;

  private BlockLayout(int[] starts) {
    this.starts = starts;
  }

  /** Blocks as equal as can be; the first {@code total % blocks} get one more. */
  public static BlockLayout even(int total, int blocks) {
    int[] starts = new int[blocks + 1];
    for (int i = 0; i <= blocks; i++) {
      starts[i] = evenStart(total, blocks, i);
    }
    return new BlockLayout(starts);
  }

  /** Where one block of {@link #even} starts. */
  public static int evenStart(int total, int blocks, int block) {
    return block * (total / blocks) + Math.min(block, total % blocks);
  }

  public static BlockLayout of(int[] counts) {
    int[] starts = new int[counts.length + 1];
    for (int i = 0; i < counts.length; i++) {
      starts[i + 1] = Math.addExact(starts[i], counts[i]);
    }
    return new BlockLayout(starts);
  }

  public int blocks() {
    return starts.length - 1;
  }

  public int total() {
    return starts[blocks()];
  }

  public int start(int block) {
    return starts[block];
  }

  public int end(int block) {
    return starts[block + 1];
  }

  public int count(int block) {
    return starts[block + 1] - starts[block];
  }

  public int[] counts() {
    return IntStream.range(0, blocks()).map(this::count).toArray();
  }

  /** The block that holds a position. */
  public int blockOf(int position) {
    int low = 0;
    for (int high = blocks() - 1; low < high; ) {
      int middle = (low + high) >>> 1;
      if (end(middle) <= position) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  public long fingerprint() {
    return Fingerprint.of(starts);
  }

  /** The rows of each block if all are padded to the longest, as vendors' operators need them. */
  public int paddedRows() {
    return IntStream.of(counts()).max().orElse(0);
  }

  /** Allocates all padded blocks, with the model's type and row size. */
  public Tensor paddedZeros(Tensor model) {
    return Tensors.zerosLike(model, (long) blocks() * paddedRows());
  }

  /** Passes each block of the unpadded matrix, and its place in the padded one, to the action. */
  public void forEachPadded(Tensor tight, Tensor padded, BiConsumer<Span, Span> action) {
    int rows = paddedRows();
    for (int block = 0; block < blocks(); block++) {
      action.accept(
          Span.of(tight.slice(start(block), end(block))),
          Span.of(padded.slice(block * rows, block * rows + count(block))));
    }
  }
}
