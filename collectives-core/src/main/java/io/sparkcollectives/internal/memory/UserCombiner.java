package io.sparkcollectives.internal.memory;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Unchecked;

/** Passes spans to a user's reducer as tensors of whole rows. */
record UserCombiner(ReduceOp.Reducer reducer, int[] shape) implements Combiner {
  @Override
  public void combine(Span left, Span right, Span into) {
    if (into.count() == 0) {
      return;
    }
    int[] rows = Shapes.withRows(shape, into.count() / Shapes.rowSize(shape));
    Span result = into.isSame(right) ? Span.allocate(into.type(), into.count()) : into;
    left.copyTo(result);
    try {
      reducer.reduce(result.asTensor(rows), right.asTensor(rows));
    } catch (Exception e) {
      throw Unchecked.rethrow(e);
    }
    result.copyTo(into);
  }
}
