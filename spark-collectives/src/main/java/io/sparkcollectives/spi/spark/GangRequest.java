package io.sparkcollectives.spi.spark;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.gang.LoneTask;
import io.sparkcollectives.internal.gang.SparkGang;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.SparkObjects;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.function.Consumer;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/**
 * What a builder has been told about its gang.
 *
 * @param ranks 0 if the user has not said
 * @param mesh whether the user has said it by the shape of a mesh
 */
public record GangRequest(int ranks, boolean mesh, Settings options) implements Serializable {
  public static final GangRequest DEFAULT = new GangRequest(0, false, Settings.DEFAULTS);

  /** What each rank computes from its rows, which Spark reuses. */
  public interface OnRows<R> extends Serializable {
    R apply(Communicator comm, Iterator<InternalRow> rows);
  }

  public GangRequest withRanks(int count) {
    return new GangRequest(GangSpec.checkRanks(count), false, options);
  }

  public GangRequest withMesh(int count) {
    return new GangRequest(GangSpec.checkRanks(count), true, options);
  }

  public GangRequest withOption(String name, String value) {
    return new GangRequest(ranks, mesh, options.with(name, value));
  }

  /**
   * Refuses now what no later query could run: a bad setting, or more ranks than there can be
   * slots.
   */
  public void check(SparkSession session) {
    SparkGang.check(this, session);
  }

  /** The session's settings of this moment, under the call's own. */
  public Settings settings(SparkSession session) {
    return SparkGang.settings(this, session);
  }

  /** For work without a gang: what its tasks have in place of a rank. It can be sent to them. */
  public Rank alone(String label, SparkSession session) {
    SparkGang.check(this, session); // From now on the driver watches for refusals.
    return new LoneTask(label, settings(session));
  }

  /** Whether the call asks for a timeline, which only a gang has. */
  public boolean isTraced() {
    return options.get(CoreSettings.TRACE).isPresent();
  }

  /** For a plan. */
  public String describe() {
    return "ranks=" + (ranks == 0 ? "auto" : ranks);
  }

  /** The input's partitions and resource profile decide what the user has not. */
  public Gang gang(String label, SparkSession session, RDD<?> input) {
    return gang(label, session, input, 1);
  }

  /** The same, with that many ranks even for fewer partitions, as far as the cluster has slots. */
  public Gang gang(String label, SparkSession session, RDD<?> input, int wanted) {
    return SparkGang.of(this, label, session, input, wanted);
  }

  /**
   * Runs a gang on runs of the rows now, as one query, and gives rank 0's value.
   *
   * @param log is given the ranks' lines as they come, and must not block
   */
  public <R extends Serializable> R run(
      String label, Dataset<?> data, Consumer<String> log, OnRows<R> function) {
    StructType schema = data.schema();
    GangFunction<InternalRow, byte[]> body =
        (comm, rows) -> {
          R value = function.apply(comm, rows.iterator());
          return comm.rank() == 0
              ? Iterators.of(SparkObjects.write(value))
              : Collections.emptyIterator();
        };
    return Catalyst.asQuery(
        data,
        label,
        () -> {
          JavaRDD<InternalRow> rows = Frames.read(data);
          SparkGang gang = SparkGang.of(this, label, data.sparkSession(), rows.rdd());
          gang.observe(log::accept);
          return SparkObjects.<R>read(
              gang.collect(each -> each.inOrder(rows, schema), body).get(0));
        });
  }

  /** An RDD has no session, so it follows the one that is in use, if any. */
  public Gang gang(String label, RDD<?> input) {
    return SparkGang.of(this, label, input);
  }
}
