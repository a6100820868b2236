package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Span;
import io.sparkcollectives.spi.BlockLayout;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A batch's rows in the order of their groups, once for each group that they have chosen. */
public final class SortedRows {
  private final PackedRows x;
  private final PackedRows y;
  private final ExpertChoices choices;
  private final BlockLayout byGroup;
  private final int[] choiceAt;
  private @Nullable Span scaled;

  public SortedRows(PackedRows x, ExpertChoices choices, PackedRows y, int groups) {
    this(x, choices, y, groups, new IntRange(0, x.count()));
  }

  /** Sorts only the given rows of the batch. */
  public SortedRows(PackedRows x, ExpertChoices choices, PackedRows y, int groups, IntRange rows) {
    this.x = x;
    this.y = y;
    this.choices = choices;
    int[] chosen = choices.groups();
    int from = rows.from() * choices.topK();
    int to = rows.to() * choices.topK();
    int[] next = new int[groups];
    for (int choice = from; choice < to; choice++) {
      if (chosen[choice] >= 0) {
        next[chosen[choice]]++;
      }
    }
    this.byGroup = BlockLayout.of(next);
    this.choiceAt = new int[byGroup.total()];
    Arrays.setAll(next, byGroup::start);
    for (int choice = from; choice < to; choice++) {
      if (chosen[choice] >= 0) {
        choiceAt[next[chosen[choice]]++] = choice;
      }
    }
    for (int row = rows.from(); choices.gateWeights() != null && row < rows.to(); row++) {
      SpanMath.clear(y.row(row));
    }
  }

  public BlockLayout byGroup() {
    return byGroup;
  }

  /** Copies the given columns of some sorted rows into the target, end to end. */
  void gather(IntRange rows, IntRange columns, Span target) {
    for (int i = 0; i < rows.count(); i++) {
      x.row(choiceAt[rows.from() + i] / choices.topK())
          .copyTo(columns.from(), target, i * columns.count(), columns.count());
    }
  }

  /** Writes the products of some sorted rows to y, or adds them with their gate weights. */
  public void deliver(IntRange rows, Span products) {
    double[] gateWeights = choices.gateWeights();
    for (int i = 0; i < rows.count(); i++) {
      int choice = choiceAt[rows.from() + i];
      Span result = y.row(choice / choices.topK());
      if (gateWeights == null) {
        products.copyTo(i * result.count(), result, 0, result.count());
      } else {
        scaled = scaled == null ? Span.allocate(result.type(), result.count()) : scaled;
        products.copyTo(i * result.count(), scaled, 0, result.count());
        SpanMath.addScaled(scaled, gateWeights[choice], result);
      }
    }
  }
}
