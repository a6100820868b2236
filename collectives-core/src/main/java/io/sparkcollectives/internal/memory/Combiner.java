package io.sparkcollectives.internal.memory;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.util.Checks;
import java.util.Optional;

/** A built-in or user's reducer, bound to the type and shape of one call's tensors. */
public interface Combiner {
  /** Sets {@code into}, which may be either operand, to {@code left ⊕ right}. */
  void combine(Span left, Span right, Span into);

  static Combiner of(ReduceOp op, ElementType type, int[] shape) {
    Optional<ReduceOp.Reducer> reducer = Checks.present(op, "op").reducer();
    return reducer.isPresent() ? new UserCombiner(reducer.get(), shape) : Arithmetic.of(op, type);
  }
}
