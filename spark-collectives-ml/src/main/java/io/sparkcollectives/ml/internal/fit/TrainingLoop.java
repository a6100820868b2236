package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.spi.Rank;
import java.io.Serializable;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The one loop of all estimators. It logs each iteration, and stops if the fit is cancelled. */
final class TrainingLoop {
  private TrainingLoop() {}

  static <S extends Serializable, M> @Nullable M run(Trainer<S, M> trainer, Rows rows) {
    S state = trainer.start(rows);
    for (int iteration = 1; !trainer.isDone(state); iteration++) {
      Rank.of(rows.comm()).checkAlive();
      state = trainer.step(rows, state);
      Optional<String> progress = trainer.progress(state);
      if (progress.isPresent()) {
        rows.log(String.format(Locale.ROOT, "iteration %3d: %s", iteration, progress.get()));
      }
    }
    return trainer.finish(rows, state);
  }
}
