package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.rendezvous.Terms;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.spark.Scala;
import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSession;
import scala.Option;
import scala.Tuple2;

/**
 * What a builder has been told about its gang.
 *
 * @param ranks 0 if the user has not said
 */
public record Request(int ranks, Settings options) implements Serializable {
  public static final Request DEFAULT = new Request(0, Settings.DEFAULTS);

  public Request withRanks(int count) {
    return new Request(Terms.checkRanks(count), options);
  }

  public Request withOption(String name, String value) {
    return new Request(ranks, options.with(name, value));
  }

  /** The input's partitions and resource profile decide what the user has not. */
  public Gang gang(String label, SparkSession session, RDD<?> input) {
    return Gang.of(label, input, settings(session.conf().getAll().iterator()), ranks);
  }

  /** An RDD has no session, so it follows the one that is in use, if any. */
  public Gang gang(String label, RDD<?> input) {
    Option<SparkSession> session = SparkSession.getActiveSession();
    if (session.isEmpty()) {
      session = SparkSession.getDefaultSession();
    }
    SparkContext context = input.context();
    if (session.isDefined() && session.get().sparkContext().equals(context)) {
      return gang(label, session.get(), input);
    }
    Settings settings =
        settings(Scala.toScala(Arrays.asList(context.getConf().getAll()).iterator()));
    return Gang.of(label, input, settings, ranks);
  }

  private Settings settings(scala.collection.Iterator<Tuple2<String, String>> configuration) {
    Settings settings = Settings.DEFAULTS;
    while (configuration.hasNext()) {
      Tuple2<String, String> entry = configuration.next();
      if (entry._1().startsWith(Settings.PREFIX)) {
        settings = settings.with(entry._1(), entry._2());
      }
    }
    return settings.overriddenBy(options);
  }
}
