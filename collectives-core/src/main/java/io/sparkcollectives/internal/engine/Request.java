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
  /** The most bytes that the segments of concurrent steps may hold together, each way. */
  private static final int CONCURRENT_BYTES = 8 << 20;

  private static final int SMALLEST_SEGMENT_BYTES = 8 << 10;

  final CallQueue queue;
  final Call call;
  final CallLog callLog;
  private final int segmentBytes;
  private final GangMember member;
  final MemoryAccess access;
  private final CallPlan<R> first;

  /** A reusable request's steps, cached by their index in the schedule; else null. */
  private final @Nullable List<@Nullable ActiveStep> cachedSteps;

  /** The steps that are running now. */
  final List<ActiveStep> active = new ArrayList<>(1);

  /** The call's number in its queue, from 1; 0 for a local wait that the peers know nothing of. */
  long number;

  /** The call's position among all the rank's calls. The requests of one batch share it. */
  long order;

  /** The earlier request, on the same memory but in another queue, that this one waits for. */
  @Nullable Request<?> blockedBy;

  /** When the request last moved a byte, or became the first in its queue. */
  long activeAt;

  long startedAt;

  @Nullable CallFuture<?> future;

  private volatile boolean settled;
  private @Nullable Failure failure;
  private CallPlan<R> plan;
  private int stepIndex;

  public Request(Engine engine, CallQueue queue, CallPlan<R> first, boolean reusable) {
    this.member = engine.member;
    this.callLog = engine.callLog;
    this.segmentBytes = engine.segmentBytes;
    this.queue = queue;
    this.call = ((CallPlan.Unfinished<R>) first).call();
    this.access = first instanceof CallPlan.Start<R> start ? start.access() : MemoryAccess.NONE;
    this.first = first;
    this.plan = first;
    this.cachedSteps = reusable ? new ArrayList<>() : null;
  }

  /** Resets the request, and logs it as the queue's next call. */
  void begin() {
    number = callLog.log(queue, call);
    plan = first;
    activeAt = 0;
    startedAt = 0;
    settled = false;
  }

  CallPlan.Phase<R> phase() {
    return (CallPlan.Phase<R>) plan;
  }

  Combiner combiner() {
    return requireNonNull(phase().combiner());
  }

  /** The segment size for the current phase, on which both ends of a message agree. */
  int segmentBytes() {
    Schedule schedule = phase().schedule();
    if (!schedule.concurrent()) {
      return segmentBytes;
    }
    int share = Integer.highestOneBit(CONCURRENT_BYTES / schedule.steps().size());
    return Math.min(segmentBytes, Math.max(SMALLEST_SEGMENT_BYTES, share));
  }

  /** Moves up to a segment each way per step; true once the call has its result. */
  boolean advance() {
    while (plan instanceof CallPlan.Unfinished<R> rest) {
      if (!(rest instanceof CallPlan.Phase<R> phase)
          || (active.isEmpty() && stepIndex == phase.schedule().steps().size())) {
        stepIndex = 0;
        plan = rest.next().get();
        continue;
      }
      if (active.isEmpty()) {
        callLog.moved();
        do {
          active.add(stepAt(stepIndex++, phase));
        } while (phase.schedule().concurrent() && stepIndex < phase.schedule().steps().size());
      }
      for (int i = 0; i < active.size(); ) {
        if (!active.get(i).advance()) {
          i++;
        } else if (active.remove(i).didNextStep()) {
          stepIndex++;
        }
      }
      if (!active.isEmpty()) {
        return false;
      }
    }
    return true;
  }

  private ActiveStep stepAt(int index, CallPlan.Phase<R> phase) {
    ActiveStep known =
        cachedSteps != null && index < cachedSteps.size() ? cachedSteps.get(index) : null;
    if (known != null) {
      return known.rewound();
    }
    boolean mayReply =
        phase.combiner() instanceof Arithmetic
            && phase.blocks().isInPlace()
            && phase.schedule().swapsBackAfter(index);
    ActiveStep step =
        new ActiveStep(this, phase.schedule().steps().get(index), phase.blocks(), mayReply);
    if (cachedSteps != null) {
      cachedSteps.addAll(Collections.nCopies(index - cachedSteps.size(), null));
      cachedSteps.add(step);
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

  /** The start of every error message about this call. */
  String failedHere() {
    return queue.name(call, number, true) + " failed on " + member.identity();
  }

  CollectiveException timedOut() {
    ActiveStep step = active.get(0);
    Message late = Objects.requireNonNullElseGet(step.reader(), () -> requireNonNull(step.out));
    return member.timeOut(failedHere() + ": it", member.peer(late.peer).toString());
  }

  CollectiveException lost(Message message, IOException reason) {
    String text = member.peer(message.peer) + " was lost: " + reason.getMessage() + ".";
    return member.abort(Failure.Kind.LOST, failedHere() + ": " + text);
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

  /** Whether the request has settled: it has its result or has failed. */
  @Override
  public boolean getAsBoolean() {
    return settled;
  }

  /** The result of a settled request. */
  R result() {
    if (failure != null) {
      throw failure.toException(null);
    }
    return ((CallPlan.Done<R>) plan).result();
  }
}
