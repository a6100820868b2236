package io.sparkcollectives.internal.spark;

import java.util.Map;
import java.util.WeakHashMap;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;
import scala.Tuple2;

/**
 * Adds a text to the description of a running stage in Spark's UI, which has no call for that. The
 * change is made on the thread of the UI's own listener, so it cannot overwrite a later state.
 */
public final class StageDescriptions extends SparkListener {
  private static final Logger LOG = LoggerFactory.getLogger(StageDescriptions.class);

  private record Described(int stage, int attempt, String text) implements SparkListenerEvent {
    @Override
    public boolean logEvent() {
      return false;
    }
  }

  private final SparkContext context;

  /** The description that each of the UI's live stages began with. */
  private final Map<Object, String> originals = new WeakHashMap<>();

  public StageDescriptions(SparkContext context) {
    this.context = context;
  }

  public void start() {
    context.listenerBus().addToStatusQueue(this);
  }

  /** Replaces the text that was added before. */
  public void show(int stage, int attempt, String text) {
    context.listenerBus().post(new Described(stage, attempt, text));
  }

  @Override
  public void onOtherEvent(SparkListenerEvent event) {
    if (event instanceof Described change) {
      try {
        write(change);
      } catch (ReflectiveOperationException | RuntimeException e) {
        // The UI's state is reached by name, so that a Spark with another UI only lacks the text.
        LOG.debug("Spark's UI cannot show the progress", e);
      }
    }
  }

  private void write(Described change) throws ReflectiveOperationException {
    Map<?, ?> stages =
        (Map<?, ?>)
            FieldUtils.readField(context.statusStore().listener().get(), "liveStages", true);
    Object stage = stages.get(new Tuple2<>(change.stage(), change.attempt()));
    if (stage != null) {
      Option<?> now = (Option<?>) FieldUtils.readField(stage, "description", true);
      String original =
          originals.computeIfAbsent(stage, unused -> now.isEmpty() ? "" : now.get() + ": ");
      FieldUtils.writeField(stage, "description", Option.apply(original + change.text()), true);
      MethodUtils.invokeMethod(
          stage, "write", context.statusStore().store(), System.nanoTime(), false);
    }
  }
}
