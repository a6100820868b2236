package io.sparkcollectives.internal.python;

import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobStart;

/**
 * Cancels the jobs of a call that Python has stopped waiting for. The call goes on in the JVM, so
 * it may start a job later, as when it was still waiting for executors.
 */
final class InterruptedCall extends SparkListener {
  private final SparkContext context;
  private final String tag;

  private InterruptedCall(SparkContext context, String tag) {
    this.context = context;
    this.tag = tag;
  }

  static void cancel(SparkContext context, String tag) {
    context.addSparkListener(new InterruptedCall(context, tag));
    context.cancelJobsWithTag(tag);
  }

  @Override
  public void onJobStart(SparkListenerJobStart job) {
    if (job.properties() != null
        && job.properties().getProperty("spark.job.tags", "").contains(tag)) {
      context.cancelJobsWithTag(tag);
    }
  }
}
