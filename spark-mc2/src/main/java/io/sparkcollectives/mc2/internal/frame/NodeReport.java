package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.DeviceSettings;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.spark.plan.PlanOperator.NodeMetrics;
import io.sparkcollectives.spi.Settings;
import java.util.function.Predicate;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** What an operator's node shows in {@code explain} and in the SQL tab. */
public final class NodeReport {
  private NodeReport() {}

  /** Names the engine that the settings lead to. The metrics show which engine really ran. */
  public static String details(
      SparkSession session, GangRequest request, ElementType type, String layout) {
    Settings settings = request.settings(session);
    SparkConf conf = session.sparkContext().getConf();
    DeviceSettings.DeviceKind wanted = settings.get(DeviceSettings.DEVICE);
    Predicate<String> tasksHave =
        name ->
            wanted == DeviceSettings.DeviceKind.AUTO
                && conf.contains("spark.task.resource." + name + ".amount");
    String engine;
    if (type != ElementType.FLOAT64
        && (wanted == DeviceSettings.DeviceKind.ASCEND
            || tasksHave.test(settings.get(DeviceSettings.NPU_RESOURCE)))) {
      engine = "Ascend";
    } else if (wanted == DeviceSettings.DeviceKind.CUDA || tasksHave.test("gpu")) {
      engine = "cuBLAS";
    } else {
      engine = type == ElementType.FLOAT64 ? "OpenBLAS" : "oneDNN";
    }
    return type + ", " + layout + ", engine=" + engine;
  }

  /** Adds the time since {@code startNanos} to the metric for that kind of device. */
  public static void addTime(NodeMetrics metrics, Device.Hardware kind, long startNanos) {
    metrics.add(
        switch (kind) {
          case NATIVE -> NodeMetrics.SqlMetric.ON_CPU;
          case FALLBACK -> NodeMetrics.SqlMetric.ON_FALLBACK;
          case ACCELERATOR -> NodeMetrics.SqlMetric.ON_DEVICE;
        },
        System.nanoTime() - startNanos);
  }
}
