package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.tiles.Counts;
import io.sparkcollectives.mc2.internal.tiles.Range;
import java.io.Serializable;
import java.util.List;

/** How an operator spreads the groups' weights over the ranks, and multiplies with them. */
interface Layout extends Serializable {
  /** The rows of a group's weight that a rank holds, and so the elements of x that it needs. */
  Range inputs(int rank, int group);

  boolean holdsBias(int rank, int group);

  /** One rank's prepared operator, which is freed when the rank ends. */
  interface Multiplier {
    /**
     * A collective call. Gives, for each group, the results of the rows that this rank brought.
     *
     * @param xs for each group, this rank's inputs of all ranks' rows
     */
    List<Tensor> multiply(List<Tensor> xs, Counts counts);
  }

  Multiplier prepare(Communicator comm, Shard shard, ElementType type);

  /** Chooses a layout once the groups and the ranks are known. */
  interface Factory {
    Layout create(Groups groups, int ranks);
  }
}
