package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.List;

/** The caller's memory that a call reads and writes. Calls that conflict on it run in order. */
public record MemoryAccess(List<Span> read, List<Span> written) {
  public static final MemoryAccess NONE = new MemoryAccess(List.of(), List.of());

  public static MemoryAccess of(Tensor input, Tensor output) {
    return new MemoryAccess(List.of(Span.of(input)), List.of(Span.of(output)));
  }

  public static MemoryAccess reading(List<Tensor> inputs) {
    return new MemoryAccess(inputs.stream().map(Span::of).toList(), List.of());
  }

  public static MemoryAccess reading(Tensor input) {
    return new MemoryAccess(List.of(Span.of(input)), List.of());
  }

  /** An access that writes the tensor, and may read it too. */
  public static MemoryAccess writing(Tensor output) {
    return new MemoryAccess(List.of(), List.of(Span.of(output)));
  }

  public static MemoryAccess transferring(Tensor tensor, boolean sending) {
    return sending ? reading(tensor) : writing(tensor);
  }

  /** Whether one of the two calls writes memory that the other uses. */
  boolean conflictsWith(MemoryAccess other) {
    return overlap(written, other.written)
        || overlap(written, other.read)
        || overlap(read, other.written);
  }

  private static boolean overlap(List<Span> some, List<Span> others) {
    for (int i = 0; i < some.size(); i++) {
      for (int j = 0; j < others.size(); j++) {
        if (some.get(i).overlaps(others.get(j))) {
          return true;
        }
      }
    }
    return false;
  }
}
