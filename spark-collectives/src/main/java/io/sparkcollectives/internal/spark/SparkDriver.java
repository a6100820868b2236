package io.sparkcollectives.internal.spark;

import java.net.URI;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.sql.SparkSession;

/** What the driver asks of Spark's private API besides scheduling. */
public final class SparkDriver {
  private SparkDriver() {}

  public static Configuration hadoopConf(SparkSession session) {
    SparkProbe.check();
    return session.sessionState().newHadoopConf();
  }

  public static URI resolve(String path) {
    return org.apache.spark.util.Utils.resolveURI(path);
  }

  public static List<Integer> stagesOf(SparkListenerJobStart job) {
    return Reflective.STAGE_IDS.list(job, Integer.class);
  }
}
