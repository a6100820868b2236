package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.List;

/** The caller's memory that a call reads and writes. It orders the calls of different queues. */
public record Footprint(List<Span> read, List<Span> written) {
  public static final Footprint NONE = new Footprint(List.of(), List.of());

  public static Footprint of(Tensor input, Tensor output) {
    return new Footprint(List.of(Span.of(input)), List.of(Span.of(output)));
  }

  public static Footprint reading(List<Tensor> inputs) {
    return new Footprint(inputs.stream().map(Span::of).toList(), List.of());
  }

  public static Footprint reading(Tensor input) {
    return new Footprint(List.of(Span.of(input)), List.of());
  }

  /** Writing includes reading. */
  public static Footprint writing(Tensor output) {
    return new Footprint(List.of(), List.of(Span.of(output)));
  }

  /** Whether the order of the two calls could show. */
  boolean conflictsWith(Footprint other) {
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
