package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.engine.Blocks;
import io.sparkcollectives.internal.engine.Call;
import io.sparkcollectives.internal.engine.Lane;
import io.sparkcollectives.internal.engine.Operation;
import io.sparkcollectives.internal.engine.Work;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.util.Checks;
import java.util.ArrayList;
import java.util.List;

/** Sends and receives, each a job in the lane of its peer and direction. */
record Batch(List<Lane> lanes, List<Work<Tensor>> works) {
  /** Gives the spans that receive. */
  static List<Span> check(Planner planner, List<Transfer> transfers) {
    List<Span> receiving = new ArrayList<>();
    for (Transfer transfer : Checks.present(transfers, "transfers")) {
      planner.checkRank(Checks.present(transfer, "One of the transfers").peer(), "peer");
      if (!transfer.isSend()) {
        Span span = Tensors.span(transfer.tensor());
        require(
            receiving.stream().noneMatch(span::overlaps),
            "Two receives of one batch overlap; expected a separate tensor for each.");
        receiving.add(span);
      }
    }
    return receiving;
  }

  static Batch of(Planner planner, List<Transfer> transfers) {
    List<Span> receiving = check(planner, transfers);
    Batch batch = new Batch(new ArrayList<>(), new ArrayList<>());
    for (Transfer transfer : transfers) {
      Span given = Tensors.span(transfer.tensor());
      // A tensor that is both sent and received into sends what it held before.
      Span span =
          transfer.isSend() && receiving.stream().anyMatch(given::overlaps)
              ? given.copyAs(given.type())
              : given;
      Step step =
          transfer.isSend()
              ? Step.send(transfer.peer(), 0)
              : Step.receive(transfer.peer(), Step.Merge.OVERWRITE, 0);
      Call call = Call.of(Operation.TRANSFER).values(span.type(), span.count());
      batch.lanes.add(planner.group().transferLane(transfer.peer(), transfer.isSend()));
      batch.works.add(
          planner.move(
              call,
              new Schedule(1, List.of(step)),
              Blocks.inPlace(span.type(), block -> span),
              transfer.tensor()));
    }
    return batch;
  }
}
