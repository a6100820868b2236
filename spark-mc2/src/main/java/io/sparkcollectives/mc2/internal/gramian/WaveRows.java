package io.sparkcollectives.mc2.internal.gramian;

import static com.google.common.collect.Iterators.peekingIterator;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.PeekingIterator;
import io.sparkcollectives.internal.gang.Placement;
import java.util.Collections;
import org.apache.spark.sql.catalyst.InternalRow;

/** A rank's input rows, wave by wave. See {@link Placement.Waves}. */
final class WaveRows {
  private final Placement.Waves waves;
  private PeekingIterator<InternalRow> rows = peekingIterator(Collections.emptyIterator());
  private int wave = -1;

  WaveRows(Placement.Waves waves) {
    this.waves = waves;
  }

  /** Advances to the next wave, and returns false if there is none. */
  boolean nextWave() {
    if (isLastWave()) {
      return false;
    }
    wave++;
    rows =
        peekingIterator(
            waves.parts().hasNext() ? waves.parts().next() : Collections.emptyIterator());
    return true;
  }

  boolean isLastWave() {
    return wave == waves.readers().size() - 1;
  }

  /** Whether the current wave has another row. */
  boolean hasNext() {
    return rows.hasNext();
  }

  InternalRow peek() {
    return requireNonNull(rows.peek());
  }

  InternalRow next() {
    return requireNonNull(rows.next());
  }

  /** All ranks, in the input order of their rows of this wave. */
  int[] order() {
    return waves.readers().get(wave);
  }
}
