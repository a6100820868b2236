package io.sparkcollectives.spi.spark;

import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.gang.SparkGang;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSession;

/**
 * What a builder has been told about its gang.
 *
 * @param ranks 0 if the user has not said
 */
public record GangRequest(int ranks, Settings options) implements Serializable {
  public static final GangRequest DEFAULT = new GangRequest(0, Settings.DEFAULTS);

  public GangRequest withRanks(int count) {
    return new GangRequest(GangSpec.checkRanks(count), options);
  }

  public GangRequest withOption(String name, String value) {
    return new GangRequest(ranks, options.with(name, value));
  }

  /**
   * Refuses now what no later query could run: a bad setting, or more ranks than there can be
   * slots.
   */
  public void check(SparkSession session) {
    SparkGang.check(this, session);
  }

  /** For a plan: the call, and its ranks if the user has said. */
  public String describe(String label) {
    return ranks == 0 ? label : label + " on " + ranks + (ranks == 1 ? " rank" : " ranks");
  }

  /** The input's partitions and resource profile decide what the user has not. */
  public Gang gang(String label, SparkSession session, RDD<?> input) {
    return SparkGang.of(this, label, session, input);
  }

  /** An RDD has no session, so it follows the one that is in use, if any. */
  public Gang gang(String label, RDD<?> input) {
    return SparkGang.of(this, label, input);
  }
}
