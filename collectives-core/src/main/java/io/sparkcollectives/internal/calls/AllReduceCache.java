package io.sparkcollectives.internal.calls;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Storage;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.Request;
import io.sparkcollectives.internal.memory.Terms;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The last few kinds of blocking allReduce that a group has made, each planned once over stand-in
 * memory. A loop that repeats them plans nothing and allocates nothing.
 */
final class AllReduceCache {
  private static final int KEPT = 64;

  private record Entry(
      Algorithm algorithm, ReduceOp op, int[] shape, Storage standIn, Request<Tensor> request) {}

  private final List<Entry> entries = new ArrayList<>();
  private final AtomicBoolean busy = new AtomicBoolean();

  /** False if the call must take the general way. */
  boolean allReduce(CallPlanner planner, Tensor data, ReduceOp op) {
    // A future's callback may make a call while the rank's own thread is in one.
    if (op.reducer().isPresent()
        || isWideMean(planner, data, op)
        || !busy.compareAndSet(false, true)) {
      return false;
    }
    Entry entry = null;
    try {
      entry = entryFor(planner, data, op);
      entry.standIn().standFor(Span.of(data));
      planner.engine().run(entry.request());
      return true;
    } finally {
      if (entry != null) {
        entry.standIn().standFor(null);
      }
      busy.set(false);
    }
  }

  /** The plan of a widened mean holds a copy of the message, so it is not cached. */
  private static boolean isWideMean(CallPlanner planner, Tensor data, ReduceOp op) {
    return op.equals(ReduceOp.AVG) && Terms.of(op, data.elementType(), planner.size()).isWide();
  }

  private Entry entryFor(CallPlanner planner, Tensor data, ReduceOp op) {
    for (int i = 0; i < entries.size(); i++) {
      Entry entry = entries.get(i);
      if (Span.hasShape(data, entry.shape())
          && entry.op().equals(op)
          && entry.standIn().type() == data.elementType()
          && entry.algorithm() == planner.algorithm()) {
        return entry;
      }
    }
    Storage standIn = Storage.allocate(data.elementType(), 0);
    Tensor whole = new Span(standIn, 0, (int) data.size()).asTensor(data.shape());
    Request<Tensor> request =
        planner.reusableRequest(new Reductions(planner).allReduce(whole, op, whole));
    Entry entry = new Entry(planner.algorithm(), op, data.shape(), standIn, request);
    if (entries.size() == KEPT) {
      entries.remove(0);
    }
    entries.add(entry);
    return entry;
  }
}
