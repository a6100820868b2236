package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.schedule.Schedule;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What remains of a call: a schedule to run and what follows from it, or the result. */
public sealed interface Work<R> {
  /** {@code next} runs on whichever thread drives the engine, and must not block. */
  record Phase<R>(
      Call call,
      Schedule schedule,
      Blocks blocks,
      @Nullable Combiner combiner,
      Supplier<Work<R>> next)
      implements Work<R> {}

  record Done<R>(R result) implements Work<R> {}

  /** Goes on with more work once this has its result. */
  default <S> Work<S> then(Function<R, Work<S>> more) {
    if (this instanceof Phase<R> phase) {
      return new Phase<>(
          phase.call(),
          phase.schedule(),
          phase.blocks(),
          phase.combiner(),
          () -> phase.next().get().then(more));
    }
    return more.apply(((Done<R>) this).result());
  }

  default <S> Work<S> map(Function<R, S> function) {
    return then(result -> new Done<>(function.apply(result)));
  }
}
