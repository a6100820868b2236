package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Span;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.internal.tiles.ActivationKernel;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.spi.Rank;
import java.util.Iterator;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/**
 * The loop of all row-wise operators. It reads a bounded batch, has it multiplied, and emits each
 * row with its result. A row stays where it is: only its vector may travel.
 */
public final class RowLoop {
  /** More rows per group would make the matmuls no faster, and would overflow the CPU cache. */
  private static final int ROWS_PER_GROUP = 256;

  private static final int MIN_ROWS = 2048;

  /** Computes a batch's results. In a gang it is a collective call, and the batch may be empty. */
  public interface BatchFunction {
    void compute(RowBatch batch, PackedRows y, IntConsumer meanwhile);
  }

  /** An operator's work, and the kind of device that it runs on. */
  public record BatchStep(Device.Hardware kind, BatchFunction work) {}

  private final Rank rank;
  private final RowSpec spec;
  private final Iterator<InternalRow> rows;
  private final @Nullable Communicator gang;
  private final long maxRows;
  private RowBatch current;
  private RowBatch ahead;
  private @Nullable Exception readAheadFailure;

  /** {@code gang} is null in a plain task. */
  RowLoop(Rank rank, RowSpec spec, Iterator<InternalRow> rows, @Nullable Communicator gang) {
    this.rank = rank;
    this.spec = spec;
    this.rows = rows;
    this.gang = gang;
    this.maxRows =
        gang != null
            ? Long.MAX_VALUE
            : Math.max(MIN_ROWS, (long) ROWS_PER_GROUP * spec.groups().count());
    this.current = new RowBatch(spec, maxElements(spec.groups().ks()));
    this.ahead = new RowBatch(spec, maxElements(spec.groups().ks()));
  }

  /** The most elements that one batch holds in vectors of these lengths. */
  private int maxElements(int[] lengths) {
    WeightGroups groups = spec.groups();
    return (int)
        IntStream.range(0, lengths.length)
            .mapToDouble(
                g ->
                    lengths[g]
                        * Math.min(
                            (double) maxRows,
                            spec.batchElements() / (1.0 + groups.ks()[g] + groups.ns()[g])))
            .max()
            .orElseThrow();
  }

  /** Returns an empty batch at the end of the input. The previous batch is no longer valid. */
  private RowBatch nextBatch() throws Exception {
    if (readAheadFailure != null) {
      throw readAheadFailure;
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
        i < count && batch.cost < spec.batchElements() && batch.count() < maxRows && rows.hasNext();
        i++) {
      InternalRow row = rows.next();
      try {
        batch.add(row);
      } catch (IllegalArgumentException bad) {
        throw rank.fail(bad);
      }
    }
  }

  /** Defers an error of the input, so that it is not mistaken for an error of the matmul. */
  private void readAhead(int parts) {
    try {
      fill(ahead, readAheadFailure == null ? current.count() / parts + 1 : 0);
    } catch (Exception e) {
      readAheadFailure = e;
    }
  }

  /** The iterator reuses one row object: copy a row to keep it. */
  Iterator<InternalRow> results(BatchStep step) {
    PackedRows y =
        new PackedRows(Device.accumulatorOf(spec.type()), maxElements(spec.groups().ns()));
    ActivationKernel kernel =
        new ActivationKernel(OperatorSpec.FusedActivation.valueOf(spec.activation().name()));
    return Generator.iterator(
        new Generator<>() {
          private int next;

          @Override
          public @Nullable InternalRow next() throws Exception {
            for (; next == y.count(); next = 0) {
              RowBatch batch = nextBatch();
              if ((gang == null ? batch.count() : gang.max((long) batch.count())) == 0) {
                return null;
              }
              y.clear();
              for (int row = 0; row < batch.count(); row++) {
                y.add(spec.groups().ns()[batch.groupOf(row)]);
              }
              long since = System.nanoTime();
              step.work().compute(batch, y, RowLoop.this::readAhead);
              NodeReport.addTime(spec.metrics(), step.kind(), since);
            }
            return output(next, y.row(next++), kernel);
          }
        });
  }

  private InternalRow output(int row, Span y, ActivationKernel kernel) {
    if (spec.linear() && spec.type() != y.type()) {
      y.copyAs(spec.type()).copyTo(y);
    }
    Span place = current.waiting.begin(row, y.count());
    if (spec.activation() == Activation.NONE) {
      y.copyTo(0, place, 0, y.count());
    } else {
      kernel.apply(y, null, place);
    }
    return current.waiting.finish();
  }
}
