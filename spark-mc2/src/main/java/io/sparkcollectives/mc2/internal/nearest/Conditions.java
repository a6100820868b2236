package io.sparkcollectives.mc2.internal.nearest;

import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.jspecify.annotations.Nullable;

/**
 * What a pair must meet besides being among the best. With keys or exclusions, each vector has a
 * row of two fields: a struct of its key, and an item's id or a query's sorted array of excluded
 * ids.
 *
 * @param threshold the worst score that is kept; null if any is
 * @param keys the number of columns in the key; 0 if all pairs are searched
 */
public record Conditions(@Nullable Double threshold, int keys, IdType ids, PairOrder pairs)
    implements Serializable {
  public static final Conditions NONE = new Conditions(null, 0, IdType.NONE, PairOrder.ANY);

  /** How the ids of exclusions are written. */
  public enum IdType {
    NONE,
    LONG,
    STRING
  }

  /** For a table that is matched with itself, the order in which an item must follow its query. */
  public enum PairOrder {
    ANY,
    BY_ID,

    /** By the position within a rank first, so that every rank has early and late items. */
    BY_POSITION
  }

  Conditions withPairs(PairOrder order) {
    return new Conditions(threshold, keys, ids, order);
  }

  /** Whether the item of that id comes late enough for the query of that id. */
  boolean follows(long item, long query) {
    return pairs == PairOrder.ANY || place(item) > place(query);
  }

  /** Where an id stands in the order of the pairs. Within a page, that is the order of the ids. */
  long place(long id) {
    return pairs == PairOrder.BY_POSITION
        ? Long.rotateLeft(id, Long.SIZE - PageEncoder.POSITION_BITS)
        : id;
  }

  /** Whether {@link #allows} can be false. */
  boolean rulesPairsOut() {
    return ids != IdType.NONE || pairs != PairOrder.ANY;
  }

  /** Whether a pair of one key may be in the result, whatever its score. */
  boolean allows(PageVector query, PageVector item) {
    return follows(item.id, query.id)
        && (ids == IdType.NONE || !excludes(query.conditions(), item.conditions()));
  }

  /** Equal keys are equal objects. */
  Object key(PageVector vector) {
    return vector.conditions().getStruct(0, keys);
  }

  private boolean excludes(UnsafeRow query, UnsafeRow item) {
    if (query.isNullAt(1) || item.isNullAt(1)) {
      return false;
    }
    UnsafeArrayData excluded = query.getArray(1);
    for (int from = 0, to = excluded.numElements(); from < to; ) {
      int middle = (from + to) >>> 1;
      // Nulls are sorted first.
      int order =
          excluded.isNullAt(middle)
              ? -1
              : ids == IdType.LONG
                  ? Long.compare(excluded.getLong(middle), item.getLong(1))
                  : Arrays.compareUnsigned(excluded.getBinary(middle), item.getBinary(1));
      if (order == 0) {
        return true;
      }
      from = order < 0 ? middle + 1 : from;
      to = order < 0 ? to : middle;
    }
    return false;
  }
}
