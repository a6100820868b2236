package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.spark.Scala;
import io.sparkcollectives.spi.Settings;
import java.util.Arrays;
import java.util.Iterator;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import scala.Option;
import scala.Tuple2;

/** The settings that Spark's configuration holds for us. */
final class SessionSettings {
  private SessionSettings() {}

  static Settings of(SparkSession session) {
    return of(Scala.toJava(session.conf().getAll().iterator()));
  }

  /** Those of the session that is in use, if it is this context's. */
  static Settings of(SparkContext context) {
    Option<SparkSession> session = SparkSession.getActiveSession();
    if (session.isEmpty()) {
      session = SparkSession.getDefaultSession();
    }
    return session.isDefined() && session.get().sparkContext().equals(context)
        ? of(session.get())
        : of(Arrays.asList(context.getConf().getAll()).iterator());
  }

  private static Settings of(Iterator<Tuple2<String, String>> configuration) {
    Settings settings = Settings.DEFAULTS;
    while (configuration.hasNext()) {
      Tuple2<String, String> entry = configuration.next();
      if (entry._1().startsWith(Settings.PREFIX)) {
        settings = settings.with(entry._1(), entry._2());
      }
    }
    return settings;
  }
}
