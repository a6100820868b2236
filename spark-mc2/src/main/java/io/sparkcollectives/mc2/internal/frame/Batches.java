package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.device.Device;
import io.sparkcollectives.mc2.internal.tiles.Counts;
import io.sparkcollectives.mc2.internal.tiles.Range;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/**
 * One rank's rows, streaming through an operator. In each round every rank brings a bounded batch,
 * perhaps an empty one, and the rounds end when all are empty. A row stays on its rank: only its
 * vector travels, and its result comes back.
 */
final class Batches implements Iterators.Source<Iterator<InternalRow>> {
  private final Communicator comm;
  private final ShardingSpec sharding;
  private final Layout.Multiplier multiplier;
  private final Iterator<RowReader.Pending> rows;

  Batches(
      Communicator comm,
      ShardingSpec sharding,
      Layout.Multiplier multiplier,
      Iterator<RowReader.Pending> rows) {
    this.comm = comm;
    this.sharding = sharding;
    this.multiplier = multiplier;
    this.rows = rows;
  }

  @Override
  public @Nullable Iterator<InternalRow> next() {
    List<RowReader.Pending> batch =
        RowBatch.take(
            comm,
            rows,
            row ->
                RowBatch.cost(
                    row.row(), Math.max(row.x().count(), sharding.groups().ns()[row.group()])));
    int[] mine = new int[sharding.groups().count()];
    batch.forEach(row -> mine[row.group()]++);
    Counts counts = Counts.exchange(comm, mine);
    if (counts.isEmpty()) {
      return null;
    }
    List<RowReader.Pending> byGroup =
        batch.stream().sorted(Comparator.comparingInt(RowReader.Pending::group)).toList();
    List<Tensor> arrived =
        comm.allToAllV(
            IntStream.range(0, comm.size()).mapToObj(rank -> inputsFor(rank, byGroup)).toList());
    List<Tensor> ys = multiplier.multiply(regroup(arrived, counts), counts);
    int[] used = new int[mine.length];
    return Iterators.map(
        batch.iterator(),
        pending -> {
          int at = used[pending.group()]++;
          Span y =
              Tensors.span(ys.get(pending.group()).slice(at, at + 1))
                  .copyAs(Device.accumulatorOf(sharding.type()));
          return RowBatch.withResult(pending.row(), y);
        });
  }

  private Tensor inputsFor(int rank, List<RowReader.Pending> byGroup) {
    Span message =
        Span.allocate(
            sharding.type(),
            byGroup.stream()
                .mapToInt(row -> sharding.layout().inputs(rank, row.group()).count())
                .sum());
    int at = 0;
    for (RowReader.Pending row : byGroup) {
      Range inputs = sharding.layout().inputs(rank, row.group());
      row.x().copyTo(inputs.from(), message, at, inputs.count());
      at += inputs.count();
    }
    return Tensors.of(message);
  }

  /** From one message for each rank to one matrix for each group. */
  private List<Tensor> regroup(List<Tensor> messages, Counts counts) {
    List<Tensor> xs = new ArrayList<>();
    int[] read = new int[comm.size()];
    for (int g = 0; g < sharding.groups().count(); g++) {
      int k = sharding.layout().inputs(comm.rank(), g).count();
      Tensor x = Tensor.zeros(sharding.type(), counts.total(g), k);
      for (int rank = 0; rank < comm.size(); rank++) {
        Range from = counts.rows(rank, g);
        Tensors.span(messages.get(rank))
            .copyTo(read[rank], Tensors.span(x), from.from() * k, from.count() * k);
        read[rank] += from.count() * k;
      }
      xs.add(x);
    }
    return xs;
  }
}
