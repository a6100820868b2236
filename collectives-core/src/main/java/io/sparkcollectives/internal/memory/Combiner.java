package io.sparkcollectives.internal.memory;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.util.Checks;
import java.util.Optional;

/** A reducer bound to the tensors of one call. */
public interface Combiner {
  /** Sets {@code into} to {@code left ⊕ right}. It may be the same span as either operand. */
  void combine(Span left, Span right, Span into);

  static Combiner of(ReduceOp op, ElementType type, int[] shape) {
    Optional<ReduceOp.Reducer> reducer = Checks.present(op, "op").reducer();
    return reducer.isPresent() ? new UserCombiner(reducer.get(), shape) : Arithmetic.of(op, type);
  }
}
