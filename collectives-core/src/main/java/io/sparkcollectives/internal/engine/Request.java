package io.sparkcollectives.internal.engine;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.control.diagnosis.MismatchDetector;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.rank.GangMember;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.Step;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** One call, as a state machine that steps through its schedules without ever blocking. */
public final class Request<R> implements BooleanSupplier {
  /** What the segments of steps that run at once may hold together, each way. */
  private static final int AT_ONCE_BYTES = 8 << 20;

  private static final int SMALLEST_SEGMENT_BYTES = 8 << 10;

  final CallQueue queue;
  final Call call;
  final CallLog callLog;
  private final int segmentBytes;
  private final GangMember member;
  final Footprint footprint;
  private final Work<R> first;

  /** By their place in the schedule, for a request of one phase that will run again. */
  private final @Nullable List<@Nullable ActiveStep> kept;

  /** The steps that an unfinished request stands at. */
  final List<ActiveStep> active = new ArrayList<>(1);

  /** Its place in the queue, from 1; 0 for one that the peers know nothing of. */
  long number;

  /** Its place among all the rank's calls. The requests of one batch share it. */
  long order;

  /** An earlier request of another queue that uses the same memory, while this one waits for it. */
  @Nullable Request<?> heldBy;

  /** When it last moved a byte, or became the first in its queue. */
  long activeAt;

  long startedAt;

  @Nullable CallFuture<?> future;

  private volatile boolean settled;
  private @Nullable Failure failure;
  private Work<R> work;
  private int stepIndex;

  public Request(Engine engine, CallQueue queue, Work<R> first, boolean repeats) {
    this.member = engine.member;
    this.callLog = engine.callLog;
    this.segmentBytes = engine.segmentBytes;
    this.queue = queue;
    this.call = ((Work.Unfinished<R>) first).call();
    this.footprint = first instanceof Work.Start<R> start ? start.footprint() : Footprint.NONE;
    this.first = first;
    this.work = first;
    this.kept = repeats ? new ArrayList<>() : null;
  }

  /** Makes it the queue's next call. */
  void begin() {
    number = callLog.log(queue, call);
    work = first;
    activeAt = 0;
    startedAt = 0;
    settled = false;
  }

  Work.Phase<R> phase() {
    return (Work.Phase<R>) work;
  }

  Combiner combiner() {
    return requireNonNull(phase().combiner());
  }

  /** The same on both ends of a message. */
  int segmentBytes() {
    Schedule schedule = phase().schedule();
    if (!schedule.atOnce()) {
      return segmentBytes;
    }
    int share = Integer.highestOneBit(AT_ONCE_BYTES / schedule.steps().size());
    return Math.min(segmentBytes, Math.max(SMALLEST_SEGMENT_BYTES, share));
  }

  /** Moves up to a segment each way per step; true once the call has its result. */
  boolean advance() {
    while (work instanceof Work.Unfinished<R> rest) {
      if (!(rest instanceof Work.Phase<R> phase)
          || (active.isEmpty() && stepIndex == phase.schedule().steps().size())) {
        stepIndex = 0;
        work = rest.next().get();
        continue;
      }
      if (active.isEmpty()) {
        callLog.moved();
        do {
          active.add(stepAt(stepIndex++, phase));
        } while (phase.schedule().atOnce() && stepIndex < phase.schedule().steps().size());
      }
      for (int i = 0; i < active.size(); ) {
        if (!active.get(i).advance()) {
          i++;
        } else if (active.remove(i).hasReturned()) {
          stepIndex++;
        }
      }
      if (!active.isEmpty()) {
        return false;
      }
    }
    return true;
  }

  private ActiveStep stepAt(int index, Work.Phase<R> phase) {
    ActiveStep known = kept != null && index < kept.size() ? kept.get(index) : null;
    if (known != null) {
      return known.rewound();
    }
    boolean mayReturn =
        phase.combiner() instanceof Arithmetic
            && phase.blocks().isInPlace()
            && phase.schedule().returnsAfter(index);
    ActiveStep step =
        new ActiveStep(this, phase.schedule().steps().get(index), phase.blocks(), mayReturn);
    if (kept != null) {
      kept.addAll(Collections.nCopies(index - kept.size(), null));
      kept.add(step);
    }
    return step;
  }

  void merge(Step.Merge merge, Span arrived, Span held, Span into) {
    if (merge == Step.Merge.ON_LEFT) {
      combiner().combine(arrived, held, into);
    } else {
      combiner().combine(held, arrived, into);
    }
  }

  /** The start of every message about this call. */
  String failedHere() {
    return queue.name(call, number, true) + " failed on " + member.identity();
  }

  CollectiveException timedOut() {
    ActiveStep step = active.get(0);
    Message late = Objects.requireNonNullElseGet(step.reader(), () -> requireNonNull(step.out));
    return member.timeOut(failedHere() + ": it", member.peer(late.peer).toString());
  }

  CollectiveException lost(Message flow, IOException reason) {
    return member.abort(
        Failure.Kind.LOST,
        failedHere() + ": " + member.peer(flow.peer) + " was lost: " + reason.getMessage() + ".");
  }

  CollectiveException disagreement(Header expected, Optional<Header.Numbered> found) {
    Peer peer = member.peer(expected.sender());
    Header theirs = found.map(Header.Numbered::header).orElse(null);
    if (theirs == null || theirs.group() != expected.group() || theirs.sender() != peer.rank()) {
      return member.abort(
          Failure.Kind.FATAL,
          failedHere() + ": what " + peer + " sent is not a message of this group.");
    }
    String mine = queue.name(expected.call(), number, true) + expected.call().arguments();
    String other =
        queue.name(theirs.call(), found.orElseThrow().number(), false) + theirs.call().arguments();
    if (mine.equals(other) && theirs.payload() != expected.payload()) {
      mine += ", expecting " + expected.payload() + " bytes";
      other += ", sending " + theirs.payload() + " bytes";
    }
    String sides =
        MismatchDetector.bothSides(peer.toString(), other, member.identity().toString(), mine);
    return member.abort(Failure.Kind.FATAL, failedHere() + ": " + sides);
  }

  void settle(@Nullable Failure reason) {
    failure = reason;
    settled = true;
  }

  /** Whether it has settled. */
  @Override
  public boolean getAsBoolean() {
    return settled;
  }

  /** The result of a settled request. */
  R result() {
    if (failure != null) {
      throw failure.toException(null);
    }
    return ((Work.Done<R>) work).result();
  }
}
