package io.sparkcollectives.examples.jobs;

import com.google.errorprone.annotations.FormatMethod;
import io.sparkcollectives.Communicator;
import java.io.Serializable;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.AccumulableInfo;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorMetricsUpdate;
import org.apache.spark.util.CollectionAccumulator;
import scala.Tuple4;

/**
 * Prints rank 0's lines on the driver while the gang runs. They travel in an accumulator, of which
 * each executor's heartbeat carries a copy.
 */
public final class Progress implements Serializable, AutoCloseable {
  private static final long serialVersionUID = 1;

  private final CollectionAccumulator<String> lines;
  private final transient SparkContext context;
  private final transient Printer printer;

  public Progress(SparkContext context, Consumer<String> out) {
    this.context = context;
    this.lines = context.collectionAccumulator();
    this.printer = new Printer(lines.id(), out);
    context.addSparkListener(printer);
  }

  @FormatMethod
  public void report(Communicator comm, String format, Object... arguments) {
    if (comm.rank() == 0) {
      lines.add(String.format(Locale.ROOT, format, arguments));
    }
  }

  @Override
  public void close() {
    context.removeSparkListener(printer);
    printer.printNew(lines.value());
  }

  private static final class Printer extends SparkListener {
    private final long id;
    private final Consumer<String> out;
    private int printed;

    Printer(long id, Consumer<String> out) {
      this.id = id;
      this.out = out;
    }

    synchronized void printNew(List<?> all) {
      for (; printed < all.size(); printed++) {
        out.accept(String.valueOf(all.get(printed)));
      }
    }

    /**
     * Takes the updates by position, because their getter's type differs between Scala versions.
     */
    @Override
    public void onExecutorMetricsUpdate(SparkListenerExecutorMetricsUpdate event) {
      each(
          event.productElement(1),
          task ->
              each(
                  ((Tuple4<?, ?, ?, ?>) task)._4(),
                  update -> {
                    AccumulableInfo info = (AccumulableInfo) update;
                    if (info.id() == id && info.update().isDefined()) {
                      printNew((List<?>) info.update().get());
                    }
                  }));
    }

    private static void each(Object sequence, Consumer<Object> action) {
      for (var items = ((scala.collection.Iterable<?>) sequence).iterator(); items.hasNext(); ) {
        action.accept(items.next());
      }
    }
  }
}
