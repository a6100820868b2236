package io.sparkcollectives.internal.placement;

import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.util.CollectionAccumulator;

/**
 * What each partition's items hashed to, and where they went, each time that it was dealt. It shows
 * the driver an input that breaks what the deal relies on: its order, or else its content.
 */
public record DistributionLog(CollectionAccumulator<long[]> entries, boolean byPosition)
    implements Serializable {
  /** Sums of hashes, so neither depends on the order. */
  public record Distribution(long items, long places) {}

  void add(int partition, long items, long places) {
    entries.add(new long[] {partition, items, places});
  }

  /** Each partition's last deal. */
  public Map<Long, Distribution> latest() {
    Map<Long, Distribution> distributions = new HashMap<>();
    entries
        .value()
        .forEach(entry -> distributions.put(entry[0], new Distribution(entry[1], entry[2])));
    return distributions;
  }

  /** Why items may have gone to other ranks than they did before, if they may. */
  public Optional<String> changeSince(Map<Long, Distribution> earlier) {
    return latest().entrySet().stream()
        .filter(now -> moved(earlier.getOrDefault(now.getKey(), now.getValue()), now.getValue()))
        .findFirst()
        .map(
            now ->
                "Partition "
                    + now.getKey()
                    + " of the input had "
                    + (byPosition ? "its rows in another order" : "other rows")
                    + " when it was computed again. A part of the result may have been read already,"
                    + " so rows could be missing or doubled. Checkpoint the input, or give it one"
                    + " partition for each rank.");
  }

  /** Where position decides, an item may change and keep its rank. */
  private boolean moved(Distribution before, Distribution now) {
    return before.places() != now.places() && (!byPosition || before.items() == now.items());
  }
}
