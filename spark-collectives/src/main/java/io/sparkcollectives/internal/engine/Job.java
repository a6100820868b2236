package io.sparkcollectives.internal.engine;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.rendezvous.Activity;
import io.sparkcollectives.internal.rendezvous.Disagreements;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Member;
import io.sparkcollectives.internal.rendezvous.Peer;
import io.sparkcollectives.internal.schedule.Step;
import java.io.IOException;
import java.nio.channels.Selector;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** One call, as a state machine that steps through its schedules without ever blocking. */
final class Job<R> {
  final Lane lane;
  final long number;
  final Call call;
  final Tracker tracker;
  final int segmentBytes;
  private final Member member;

  /** When it last moved a byte, or became the first in its lane. */
  long activeAt;

  long startedAt;

  /** Completed after the job has settled, outside the engine's lock. */
  @Nullable CompletableFuture<R> future;

  private volatile boolean settled;
  private @Nullable Failure failure;
  private Work<R> work;
  private int stepIndex;
  private @Nullable Step step;
  private @Nullable Outflow out;
  private @Nullable Inflow in;

  Job(Member member, Tracker tracker, int segmentBytes, Lane lane, Work.Phase<R> first) {
    this.member = member;
    this.tracker = tracker;
    this.segmentBytes = segmentBytes;
    this.lane = lane;
    this.call = first.call();
    this.work = first;
    this.number = tracker.log(lane, call);
  }

  Work.Phase<R> phase() {
    return (Work.Phase<R>) work;
  }

  Combiner combiner() {
    return requireNonNull(phase().combiner());
  }

  /** Moves up to a segment each way per step; true once the call has its result. */
  boolean advance() {
    while (work instanceof Work.Phase<R> phase) {
      List<Step> steps = phase.schedule().steps();
      if (stepIndex == steps.size()) {
        stepIndex = 0;
        work = phase.next().get();
      } else if (advance(steps.get(stepIndex), phase.blocks())) {
        stepIndex++;
      } else {
        return false;
      }
    }
    return true;
  }

  private boolean advance(Step current, Blocks blocks) {
    if (step == null) {
      begin(current, blocks);
    }
    Flow pumping = out;
    try {
      if (out != null) {
        out.pump();
      }
      if (in != null) {
        pumping = in;
        in.pump(out != null && current.overwritesSend() ? out.done : Long.MAX_VALUE);
      }
    } catch (IOException e) {
      throw lost(requireNonNull(pumping), e);
    }
    if ((out != null && !out.isFinished()) || (in != null && in.hasSegments())) {
      return false;
    }
    if (in != null) {
      in.finish();
    }
    for (Step.Local local : current.locals()) {
      Span from = blocks.read(local.from());
      if (local.merge() == Step.Merge.OVERWRITE) {
        from.copyTo(blocks.write(local.into()));
      } else {
        merge(local.merge(), from, blocks.read(local.into()), blocks.write(local.into()));
      }
    }
    step = null;
    return true;
  }

  /** Finds what is read before what is written, because writing may move a block. */
  private void begin(Step current, Blocks blocks) {
    step = current;
    tracker.moved();
    Step.Send send = current.send();
    Step.Receive receive = current.receive();
    out = send == null ? null : new Outflow(this, send.peer(), spans(send.blocks(), blocks::read));
    in = null;
    if (receive != null) {
      Span[] held =
          receive.merge() == Step.Merge.OVERWRITE
              ? new Span[0]
              : spans(receive.blocks(), blocks::read);
      in = new Inflow(this, receive, held, spans(receive.blocks(), blocks::write));
    }
  }

  private static Span[] spans(int[] numbers, IntFunction<Span> find) {
    Span[] spans = new Span[numbers.length];
    Arrays.setAll(spans, i -> find.apply(numbers[i]));
    return spans;
  }

  void merge(Step.Merge merge, Span arrived, Span held, Span into) {
    if (merge == Step.Merge.ON_LEFT) {
      combiner().combine(arrived, held, into);
    } else {
      combiner().combine(held, arrived, into);
    }
  }

  /** Makes the selector wake when this job can go on, and lists what it waits for. */
  void watch(Selector selector, List<Activity.Need> needs) throws IOException {
    Flow writer = out == null || out.isFinished() ? null : out;
    Flow reader = in == null || !in.isHungry() ? null : in;
    boolean oneLink = writer != null && reader != null && writer.peer == reader.peer;
    if (writer != null) {
      needs.add(writer.need(false));
      if (writer.link != null) {
        writer.link.watch(selector, oneLink, true);
      }
    }
    if (reader != null) {
      needs.add(reader.need(true));
      if (reader.link != null) {
        reader.link.watch(selector, true, oneLink);
      }
    }
  }

  /** The start of every message about this call. */
  String failedHere() {
    return lane.name(call, number, true) + " failed on " + member.seat();
  }

  CollectiveException timedOut(String setting) {
    Flow late = in != null && in.isHungry() ? in : requireNonNull(out);
    return member.abort(
        Failure.Kind.TIMEOUT,
        failedHere()
            + ": it timed out ("
            + setting
            + ") waiting for "
            + member.peer(late.peer)
            + ".");
  }

  private CollectiveException lost(Flow flow, IOException reason) {
    return member.abort(
        Failure.Kind.LOST,
        failedHere() + ": " + member.peer(flow.peer) + " was lost: " + reason.getMessage() + ".");
  }

  CollectiveException disagreement(Header expected, Optional<Header> found) {
    Peer peer = member.peer(expected.sender());
    if (found.isEmpty()
        || found.get().group() != expected.group()
        || found.get().sender() != peer.rank()) {
      return member.abort(
          Failure.Kind.FATAL,
          failedHere() + ": what " + peer + " sent is not a message of this group.");
    }
    Header theirs = found.get();
    String mine = lane.name(expected.call(), number, true) + expected.call().arguments();
    String other = lane.name(theirs.call(), theirs.number(), false) + theirs.call().arguments();
    if (mine.equals(other) && theirs.payload() != expected.payload()) {
      mine += ", expecting " + expected.payload() + " bytes";
      other += ", sending " + theirs.payload() + " bytes";
    }
    return member.abort(
        Failure.Kind.FATAL,
        failedHere() + ": " + Disagreements.bothSides(peer, other, member.peer(lane.self()), mine));
  }

  void settle(@Nullable Failure reason) {
    failure = reason;
    settled = true;
  }

  boolean isSettled() {
    return settled;
  }

  /** The result of a settled job. */
  R result() {
    if (failure != null) {
      throw failure.toException(null);
    }
    return ((Work.Done<R>) work).result();
  }

  void publish() {
    if (future != null) {
      try {
        future.complete(result());
      } catch (CollectiveException e) {
        future.completeExceptionally(e);
      }
    }
  }
}
