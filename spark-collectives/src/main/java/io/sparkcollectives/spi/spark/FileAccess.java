package io.sparkcollectives.spi.spark;

import io.sparkcollectives.internal.spark.SparkDriver;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.SparkSession;

/** Files as Spark itself finds them. */
public final class FileAccess {
  private FileAccess() {}

  /** With the session's own settings. */
  public static Configuration hadoopConf(SparkSession session) {
    return SparkDriver.hadoopConf(session);
  }

  /** An entry of {@code --files}: a URI, or a local path. */
  public static URI resolve(String entry) {
    return SparkDriver.resolve(entry);
  }
}
