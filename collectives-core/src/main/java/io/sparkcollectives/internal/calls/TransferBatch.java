package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.CallQueue;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.engine.Request;
import io.sparkcollectives.internal.util.Checks;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Plans a batchSendRecv: each transfer is a request in the queue of its peer and direction. */
final class TransferBatch {
  private TransferBatch() {}

  /** Checks the arguments, and returns the spans that the batch receives into. */
  static List<Span> check(CallPlanner planner, List<Transfer> transfers) {
    List<Span> receiving = new ArrayList<>();
    for (Transfer transfer : Checks.present(transfers, "transfers")) {
      planner.checkRank(Checks.present(transfer, "One of the transfers").peer(), "peer");
      if (!transfer.isSend()) {
        Span span = Span.of(transfer.tensor());
        require(
            receiving.stream().noneMatch(span::overlaps),
            "Two receives of one batch overlap; expected a separate tensor for each.");
        receiving.add(span);
      }
    }
    return receiving;
  }

  static List<Request<?>> requests(CallPlanner planner, List<Transfer> transfers) {
    List<Span> receiving = check(planner, transfers);
    // A tensor that is both sent and received into sends what it held before the batch.
    Map<Span, SendCopy> snapshots = new HashMap<>();
    for (Transfer transfer : transfers) {
      Span span = Span.of(transfer.tensor());
      if (transfer.isSend() && receiving.stream().anyMatch(span::overlaps)) {
        snapshots.computeIfAbsent(span, SendCopy::new);
      }
    }
    List<Request<?>> requests = new ArrayList<>();
    for (Transfer each : transfers) {
      CallQueue queue = planner.group().transferQueue(each.peer(), each.isSend());
      requests.add(new Request<>(planner.engine(), queue, plan(planner, each, snapshots), false));
    }
    return requests;
  }

  private static CallPlan<Tensor> plan(
      CallPlanner planner, Transfer transfer, Map<Span, SendCopy> snapshots) {
    Tensor tensor = transfer.tensor();
    Span span = Span.of(tensor);
    Call call = Call.of(CallKind.TRANSFER).values(span.type(), span.count());
    if (transfer.isSend()) {
      SendCopy snapshot = snapshots.get(span);
      return planner
          .transfer(call, transfer.peer(), true, snapshot == null ? span : snapshot.copy, tensor)
          .on(MemoryAccess.reading(tensor), snapshot == null ? () -> {} : snapshot::take);
    }
    List<SendCopy> overwritten =
        snapshots.values().stream().filter(each -> each.source.overlaps(span)).toList();
    List<Span> read = overwritten.stream().map(each -> each.source).toList();
    return planner
        .transfer(call, transfer.peer(), false, span, tensor)
        .on(new MemoryAccess(read, List.of(span)), () -> overwritten.forEach(SendCopy::take));
  }

  /** A copy of a tensor to send, taken when its send or a receive into it starts. */
  private static final class SendCopy {
    final Span source;
    final Span copy;
    private boolean taken;

    SendCopy(Span source) {
      this.source = source;
      this.copy = Span.allocate(source.type(), source.count());
    }

    void take() {
      if (!taken) {
        source.copyTo(copy);
        taken = true;
      }
    }
  }
}
