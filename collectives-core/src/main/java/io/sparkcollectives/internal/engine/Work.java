package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.schedule.Schedule;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What remains of a call: its start, a schedule to run and what follows from it, or the result.
 * Planning it must not read or write the caller's values, because an earlier call may still do so.
 */
public sealed interface Work<R> {
  /** {@code next} runs on whichever thread drives the engine, and must not block. */
  sealed interface Unfinished<R> extends Work<R> {
    Call call();

    Supplier<Work<R>> next();
  }

  /**
   * {@code next} runs once the earlier calls of the queue, and those on the same memory, are done.
   */
  record Start<R>(Call call, Footprint footprint, Supplier<Work<R>> next)
      implements Unfinished<R> {}

  record Phase<R>(
      Call call,
      Schedule schedule,
      Blocks blocks,
      @Nullable Combiner combiner,
      Supplier<Work<R>> next)
      implements Unfinished<R> {}

  record Done<R>(R result) implements Work<R> {}

  /** This work as a whole call on the given memory. */
  default Work<R> on(Footprint footprint) {
    return on(footprint, () -> {});
  }

  /** The same, with a local step such as a copy that comes first when the call's turn has come. */
  default Work<R> on(Footprint footprint, Runnable first) {
    Supplier<Work<R>> next =
        () -> {
          first.run();
          return this;
        };
    return new Start<>(((Unfinished<R>) this).call(), footprint, next);
  }

  /** Goes on with more work once this has its result. */
  default <S> Work<S> then(Function<R, Work<S>> more) {
    if (this instanceof Start<R> start) {
      return new Start<>(start.call(), start.footprint(), () -> start.next().get().then(more));
    }
    if (this instanceof Phase<R> phase) {
      Supplier<Work<S>> next = () -> phase.next().get().then(more);
      return new Phase<>(phase.call(), phase.schedule(), phase.blocks(), phase.combiner(), next);
    }
    return more.apply(((Done<R>) this).result());
  }

  /** Runs a local step once this plan has its result. */
  default Work<R> thenRun(Runnable step) {
    return then(
        result -> {
          step.run();
          return new Done<>(result);
        });
  }

  default <S> Work<S> map(Function<R, S> function) {
    return then(result -> new Done<>(function.apply(result)));
  }
}
