package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Span;
import io.sparkcollectives.spi.BlockLayout;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A batch's rows in the order of their groups, once for each group that they have chosen. */
final class SortedRows {
  private final PackedRows x;
  private final PackedRows y;
  private final Choices choices;
  private final BlockLayout byGroup;
  private final int[] choiceAt;
  private @Nullable Span scaled;

  SortedRows(PackedRows x, Choices choices, PackedRows y, int groups, Range rows) {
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
    for (int row = rows.from(); choices.shares() != null && row < rows.to(); row++) {
      Sums.clear(y.row(row));
    }
  }

  BlockLayout byGroup() {
    return byGroup;
  }

  /** Copies those columns of some sorted rows, end to end. */
  void gather(Range rows, Range columns, Span target) {
    for (int i = 0; i < rows.count(); i++) {
      x.row(choiceAt[rows.from() + i] / choices.topK())
          .copyTo(columns.from(), target, i * columns.count(), columns.count());
    }
  }

  /** Takes the products of some sorted rows, end to end. */
  void deliver(Range rows, Span products) {
    double[] shares = choices.shares();
    for (int i = 0; i < rows.count(); i++) {
      int choice = choiceAt[rows.from() + i];
      Span result = y.row(choice / choices.topK());
      if (shares == null) {
        products.copyTo(i * result.count(), result, 0, result.count());
      } else {
        scaled = scaled == null ? Span.allocate(result.type(), result.count()) : scaled;
        products.copyTo(i * result.count(), scaled, 0, result.count());
        Sums.addScaled(scaled, shares[choice], result);
      }
    }
  }
}
