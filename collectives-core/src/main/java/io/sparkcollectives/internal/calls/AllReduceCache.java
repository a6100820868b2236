package io.sparkcollectives.internal.calls;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Storage;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.Request;
import io.sparkcollectives.internal.memory.MeanEncoding;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Caches the plans of a group's latest blocking allReduce calls. Each plan is made over placeholder
 * memory, so a loop that repeats a call plans nothing and allocates nothing.
 */
final class AllReduceCache {
  private static final int MAX_PLANS = 64;

  private record Cached(
      Algorithm algorithm,
      ReduceOp op,
      int[] shape,
      Storage placeholder,
      Request<Tensor> request) {}

  private final List<Cached> entries = new ArrayList<>();
  private final AtomicBoolean busy = new AtomicBoolean();

  /** Runs the call from a cached plan. Returns false, having done nothing, if it cannot. */
  boolean allReduce(CallPlanner planner, Tensor data, ReduceOp op) {
    // A future's callback may make a call while the rank's own thread is in one.
    if (op.reducer().isPresent()
        || isWideMean(planner, data, op)
        || !busy.compareAndSet(false, true)) {
      return false;
    }
    Cached entry = null;
    try {
      entry = lookUp(planner, data, op);
      entry.placeholder().bindTo(Span.of(data));
      planner.engine().run(entry.request());
      return true;
    } finally {
      if (entry != null) {
        entry.placeholder().bindTo(null);
      }
      busy.set(false);
    }
  }

  /** The plan of a widened mean holds a copy of the message, so it is not cached. */
  private static boolean isWideMean(CallPlanner planner, Tensor data, ReduceOp op) {
    return op.equals(ReduceOp.AVG)
        && MeanEncoding.of(op, data.elementType(), planner.size()).isWide();
  }

  private Cached lookUp(CallPlanner planner, Tensor data, ReduceOp op) {
    for (int i = 0; i < entries.size(); i++) {
      Cached entry = entries.get(i);
      if (Span.hasShape(data, entry.shape())
          && entry.op().equals(op)
          && entry.placeholder().type() == data.elementType()
          && entry.algorithm() == planner.algorithm()) {
        return entry;
      }
    }
    Storage placeholder = Storage.allocate(data.elementType(), 0);
    Tensor whole = new Span(placeholder, 0, (int) data.size()).asTensor(data.shape());
    Request<Tensor> request =
        planner.reusableRequest(new Reductions(planner).allReduce(whole, op, whole));
    Cached entry = new Cached(planner.algorithm(), op, data.shape(), placeholder, request);
    if (entries.size() == MAX_PLANS) {
      entries.remove(0);
    }
    entries.add(entry);
    return entry;
  }
}
