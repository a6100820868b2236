package io.sparkcollectives.mc2.internal.frame;

import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The groups of an operator's weights. Group g maps an x of length {@code ks[g]} to a y of length
 * {@code ns[g]}.
 *
 * @param keys sorted by {@link GroupColumn#ORDER}
 * @param column names each row's group; null if all rows belong to the first group
 * @param lengthSource tells in an error why x must have its length; %s stands for the group
 */
public record WeightGroups(
    List<String> keys, int[] ks, int[] ns, @Nullable GroupColumn column, String lengthSource)
    implements Serializable {
  private static final int KEYS_LISTED = 20;

  public int count() {
    return keys.size();
  }

  /** Returns the group's number, or a negative number for an unknown key. */
  public int indexOf(String key) {
    return Collections.binarySearch(keys, key, GroupColumn.ORDER);
  }

  /** The first keys, for an error message. */
  public String listed() {
    return count() <= KEYS_LISTED
        ? keys.toString()
        : keys.subList(0, KEYS_LISTED) + " and " + (count() - KEYS_LISTED) + " more";
  }
}
