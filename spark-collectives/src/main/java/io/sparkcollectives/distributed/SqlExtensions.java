package io.sparkcollectives.distributed;

import io.sparkcollectives.internal.spark.plan.Extensions;
import io.sparkcollectives.internal.util.Checks;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.SparkSessionExtensionsProvider;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/**
 * Gives SQL the lazy calls as table functions. Spark finds this class by itself if the jar is there
 * when the session is built, except under PySpark 3.5. Name it in {@code spark.sql.extensions}
 * there, or call {@link #register}.
 */
public final class SqlExtensions extends AbstractFunction1<SparkSessionExtensions, BoxedUnit>
    implements SparkSessionExtensionsProvider {
  /** Adds the functions to a running session, as any lazy call on its DataFrames does. */
  public static void register(SparkSession session) {
    Extensions.register(Checks.present(session, "session"));
  }

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    Extensions.inject(extensions);
    return BoxedUnit.UNIT;
  }
}
