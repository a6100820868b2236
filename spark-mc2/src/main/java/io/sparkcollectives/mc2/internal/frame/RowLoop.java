package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Span;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.internal.spark.plan.NodeMetrics;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.internal.tiles.Activations;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.spi.Rank;
import java.util.Iterator;
import java.util.function.IntConsumer;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/**
 * The one loop over the rows of all DataFrame operators. It reads a bounded batch, has it
 * multiplied, and gives each row with its result. A row stays where it is: only its vector may
 * travel.
 */
final class RowLoop {
  /** More rows for each group would make the products no faster, and leave the cache. */
  private static final int ROWS_PER_GROUP = 256;

  private static final int FEWEST_ROWS = 2048;

  /** An operator's part. In a gang it is a collective call, and the batch may be empty. */
  interface Work {
    void compute(RowBatch batch, PackedRows y, IntConsumer meanwhile);
  }

  record Step(Device.Kind kind, Work work) {}

  private final Rank rank;
  private final RowSpec spec;
  private final Iterator<InternalRow> rows;
  private final RowReader reader;
  private final long mostRows;
  private RowBatch current;
  private RowBatch ahead;
  private @Nullable Exception failureAhead;

  RowLoop(Rank rank, RowSpec spec, Iterator<InternalRow> rows, boolean inGang) {
    this.rank = rank;
    this.spec = spec;
    this.rows = rows;
    this.reader = new RowReader(spec);
    this.mostRows =
        inGang
            ? Long.MAX_VALUE
            : Math.max(FEWEST_ROWS, (long) ROWS_PER_GROUP * spec.groups().count());
    this.current = newBatch();
    this.ahead = newBatch();
  }

  private RowBatch newBatch() {
    return new RowBatch(
        new PackedRows(
            spec.products() ? spec.type() : Device.accumulatorOf(spec.type()),
            share(spec.groups().ks())),
        new WaitingRows(spec.schema(), spec.kept(), Device.accumulatorOf(spec.type())));
  }

  /** The most that vectors of these lengths take of a batch. */
  private int share(int[] lengths) {
    Groups groups = spec.groups();
    return (int)
        IntStream.range(0, lengths.length)
            .mapToDouble(
                g ->
                    lengths[g]
                        * Math.min(
                            (double) mostRows,
                            spec.batchElements() / (1.0 + groups.ks()[g] + groups.ns()[g])))
            .max()
            .orElseThrow();
  }

  /** Empty at the end. The batch before it is no longer valid. */
  RowBatch nextBatch() throws Exception {
    if (failureAhead != null) {
      throw failureAhead;
    }
    current.clear();
    if (ahead.count() > 0) {
      RowBatch spent = current;
      current = ahead;
      ahead = spent;
    }
    fill(current, Long.MAX_VALUE);
    return current;
  }

  private void fill(RowBatch batch, long count) {
    for (long i = 0;
        i < count
            && batch.cost < spec.batchElements()
            && batch.count() < mostRows
            && rows.hasNext();
        i++) {
      InternalRow row = rows.next();
      try {
        reader.read(row, batch);
      } catch (IllegalArgumentException bad) {
        throw rank.fail(bad);
      }
    }
  }

  /** An error of the input waits, so that it is not taken for one of the products. */
  private void readAhead(int parts) {
    try {
      fill(ahead, failureAhead == null ? current.count() / parts + 1 : 0);
    } catch (Exception e) {
      failureAhead = e;
    }
  }

  /**
   * The rows that it gives are reused.
   *
   * @param goesOn tells from this rank's rows in a batch whether any rank has some
   */
  Iterator<InternalRow> results(Step step, IntPredicate goesOn, NodeMetrics metrics) {
    PackedRows y = new PackedRows(Device.accumulatorOf(spec.type()), share(spec.groups().ns()));
    Activations activations = new Activations(spec.activation());
    NodeMetrics.Metric time =
        switch (step.kind()) {
          case NATIVE -> NodeMetrics.Metric.ON_CPU;
          case FALLBACK -> NodeMetrics.Metric.ON_FALLBACK;
          case ACCELERATOR -> NodeMetrics.Metric.ON_DEVICE;
        };
    return Generator.iterator(
        new Generator<>() {
          private int next;

          @Override
          public @Nullable InternalRow next() throws Exception {
            for (; next == y.count(); next = 0) {
              RowBatch batch = nextBatch();
              if (!goesOn.test(batch.count())) {
                return null;
              }
              y.clear();
              for (int row = 0; row < batch.count(); row++) {
                y.add(spec.groups().ns()[batch.groupOf(row)]);
              }
              long since = System.nanoTime();
              step.work().compute(batch, y, RowLoop.this::readAhead);
              metrics.add(time, System.nanoTime() - since);
            }
            return output(next, y.row(next++), activations);
          }
        });
  }

  private InternalRow output(int row, Span y, Activations activations) {
    if (spec.products() && spec.type() != y.type()) {
      y.copyAs(spec.type()).copyTo(y);
    }
    Span place = current.waiting.begin(row, y.count());
    if (spec.activation() == Activation.NONE) {
      y.copyTo(0, place, 0, y.count());
    } else {
      activations.apply(y, null, place);
    }
    return current.waiting.finish();
  }
}
