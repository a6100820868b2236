package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.internal.gang.Placement;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** A rank's rows of one wave after another. It seems to end with each wave. */
final class WaveRows implements Iterator<InternalRow> {
  private final Iterator<Iterator<InternalRow>> parts;
  private final List<int[]> readers;
  private Iterator<InternalRow> rows = Collections.emptyIterator();
  private @Nullable InternalRow peeked;
  private int wave = -1;

  WaveRows(Placement.Waves waves) {
    this.parts = waves.parts();
    this.readers = waves.readers();
  }

  /** False if there is none. */
  boolean nextWave() {
    if (isLastWave()) {
      return false;
    }
    wave++;
    rows = parts.hasNext() ? parts.next() : Collections.emptyIterator();
    return true;
  }

  boolean isLastWave() {
    return wave == readers.size() - 1;
  }

  /** All ranks, in the input order of their rows of this wave. */
  int[] order() {
    return readers.get(wave);
  }

  InternalRow peek() {
    InternalRow row = next();
    peeked = row;
    return row;
  }

  @Override
  public boolean hasNext() {
    return peeked != null || rows.hasNext();
  }

  @Override
  public InternalRow next() {
    InternalRow row = peeked == null ? rows.next() : peeked;
    peeked = null;
    return row;
  }
}
