package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.engine.Footprint;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.EqualBlocks;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Partition;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Executors;
import org.jspecify.annotations.Nullable;

/**
 * A view that hands five calls to another library. Such libraries hang when ranks disagree, so the
 * ranks first compare their calls over our own transports.
 */
public final class OffloadedCommunicator extends GroupCommunicator {
  private final Offload offload;
  private final Communicator plain;

  public OffloadedCommunicator(Communicator comm, Offload offload) {
    super(((GroupCommunicator) comm).planner);
    this.offload = offload;
    this.plain = comm.using(Algorithm.AUTO);
  }

  private void agreeAndRun(String call, Tensor data, Tensor out, Runnable work) {
    planner.awaitTurn(Footprint.of(data, out));
    Agreement.check(plain, call + " with " + Tensors.describe(data));
    if (data.size() > 0) {
      planner.group().context.orFailGang(Executors.callable(work));
    }
  }

  /** AVG is a sum that is divided afterwards. */
  private ReduceOp reducer(ReduceOp op, Tensor data) {
    ReduceOp plainOp = Checks.present(op, "op").equals(ReduceOp.AVG) ? ReduceOp.SUM : op;
    offload.checkReducer(plainOp, Checks.present(data, "data").elementType());
    return plainOp;
  }

  private void average(ReduceOp op, Tensor sums) {
    if (op.equals(ReduceOp.AVG)) {
      Arithmetic.divide(Tensors.span(sums), size());
    }
  }

  @Override
  public void allReduceInto(Tensor data, ReduceOp op, Tensor out) {
    ReduceOp reducer = reducer(op, data);
    Planner.output(Checks.present(out, "out"), data, Tensors.rows(data));
    agreeAndRun("allReduce " + op, data, out, () -> offload.allReduce(data, reducer, out));
    average(op, out);
  }

  @Override
  Tensor reduceScatter(Tensor data, ReduceOp op, int @Nullable [] counts, @Nullable Tensor out) {
    ReduceOp reducer = reducer(op, data);
    Partition rows =
        counts == null
            ? Partition.even(Tensors.rows(data), size())
            : planner.checkCounts(counts, "counts", data);
    Tensor result = Planner.output(out, data, rows.count(rank()));
    agreeAndRun(
        "reduceScatter " + op + " into " + Arrays.toString(rows.counts()),
        data,
        result,
        () -> {
          EqualBlocks blocks = new EqualBlocks(rows);
          Tensor padded = blocks.blank(data);
          Tensor own = Tensors.zerosLike(data, blocks.rows());
          blocks.forEach(data, padded, Span::copyTo);
          offload.reduceScatter(padded, reducer, own);
          Tensors.span(own.slice(0, rows.count(rank()))).copyTo(Tensors.span(result));
        });
    average(op, result);
    return result;
  }

  @Override
  Tensor allGather(Tensor mine, @Nullable Tensor out) {
    Tensor result =
        Planner.output(out, mine, (long) Tensors.rows(Checks.present(mine, "mine")) * size());
    agreeAndRun("allGather", mine, result, () -> offload.allGather(mine, result));
    return result;
  }

  @Override
  public Tensor allToAll(Tensor data) {
    Tensor result = Tensors.zerosLike(data, Tensors.rows(Checks.present(data, "data")));
    allToAllInto(data, result);
    return result;
  }

  @Override
  public void allToAllInto(Tensor data, Tensor out) {
    int rows = new Exchanges(planner).checkEqualBlocks(Checks.present(data, "data"));
    Planner.output(Checks.present(out, "out"), data, rows);
    agreeAndRun("allToAll", data, out, () -> offload.allToAll(data, out));
  }

  @Override
  public void batchSendRecv(List<Transfer> transfers) {
    Batch.check(planner, transfers);
    for (Transfer each : transfers) {
      planner
          .group()
          .context
          .engine()
          .awaitTurn(
              planner.group().transferLane(each.peer(), each.isSend()),
              each.isSend() ? Footprint.reading(each.tensor()) : Footprint.writing(each.tensor()));
    }
    List<Transfer> notes =
        transfers.stream()
            .map(
                each ->
                    each.isSend()
                        ? Transfer.send(note(each), each.peer())
                        : Transfer.receive(note(each), each.peer()))
            .toList();
    plain.batchSendRecv(notes);
    List<Transfer> filled = transfers.stream().filter(each -> each.tensor().size() > 0).toList();
    planner
        .group()
        .context
        .orFailGang(
            Executors.callable(
                () -> {
                  for (int i = 0; i < notes.size(); i++) {
                    long[] sent = notes.get(i).tensor().toLongArray();
                    Transfer expected = transfers.get(i);
                    require(
                        notes.get(i).tensor().equals(note(expected)),
                        "Rank %d sends %d %s values, but the receive expects %s.",
                        expected.peer(),
                        sent[1],
                        ElementType.values()[(int) sent[0]],
                        Tensors.describe(expected.tensor()));
                  }
                  if (!filled.isEmpty()) {
                    offload.batchSendRecv(filled);
                  }
                }));
  }

  private static Tensor note(Transfer transfer) {
    return Tensor.of(
        new long[] {transfer.tensor().elementType().ordinal(), transfer.tensor().size()});
  }
}
