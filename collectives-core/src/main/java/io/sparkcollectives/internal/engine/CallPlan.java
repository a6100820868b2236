package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.schedule.Schedule;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What remains of a call, as a chain: a start, phases that each run one schedule, and a result.
 * Planning must not read or write the caller's values, because an earlier call may still do so.
 */
public sealed interface CallPlan<R> {
  /** A plan with more to do. {@code next} runs on the engine's thread, and must not block. */
  sealed interface Unfinished<R> extends CallPlan<R> {
    Call call();

    Supplier<CallPlan<R>> next();
  }

  /** Waits for the earlier calls of the queue, and for those on the same memory. */
  record Start<R>(Call call, MemoryAccess access, Supplier<CallPlan<R>> next)
      implements Unfinished<R> {}

  record Phase<R>(
      Call call,
      Schedule schedule,
      BlockMemory blocks,
      @Nullable Combiner combiner,
      Supplier<CallPlan<R>> next)
      implements Unfinished<R> {}

  record Done<R>(R result) implements CallPlan<R> {}

  /** Makes this plan a whole call, which starts once earlier calls on its memory are done. */
  default CallPlan<R> on(MemoryAccess access) {
    return on(access, () -> {});
  }

  /** Makes this plan a whole call that begins with a local step, such as a copy. */
  default CallPlan<R> on(MemoryAccess access, Runnable first) {
    Supplier<CallPlan<R>> next =
        () -> {
          first.run();
          return this;
        };
    return new Start<>(((Unfinished<R>) this).call(), access, next);
  }

  /** Continues with another plan once this one has its result. */
  default <S> CallPlan<S> then(Function<R, CallPlan<S>> more) {
    if (this instanceof Start<R> start) {
      return new Start<>(start.call(), start.access(), () -> start.next().get().then(more));
    }
    if (this instanceof Phase<R> phase) {
      Supplier<CallPlan<S>> next = () -> phase.next().get().then(more);
      return new Phase<>(phase.call(), phase.schedule(), phase.blocks(), phase.combiner(), next);
    }
    return more.apply(((Done<R>) this).result());
  }

  /** Runs a local step once this plan has its result. */
  default CallPlan<R> thenRun(Runnable step) {
    return then(
        result -> {
          step.run();
          return new Done<>(result);
        });
  }

  default <S> CallPlan<S> map(Function<R, S> function) {
    return then(result -> new Done<>(function.apply(result)));
  }
}
