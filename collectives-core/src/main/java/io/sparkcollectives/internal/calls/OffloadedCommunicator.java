package io.sparkcollectives.internal.calls;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.engine.CallQueue;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.memory.MeanEncoding;
import io.sparkcollectives.internal.objects.TensorBytes;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Rank.Offload;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A view that hands five calls to another library, such as HCCL. Such libraries hang when ranks
 * disagree, so the ranks first compare their calls over our own transports.
 */
final class OffloadedCommunicator extends GroupCommunicator {
  private static final Logger LOG = LoggerFactory.getLogger(OffloadedCommunicator.class);

  private final Function<Communicator, Offload> connect;
  private final Communicator plain;

  /** This group's connection to the library. Until {@code connected}, it is the parent group's. */
  private Offload offload;

  private boolean connected;

  private OffloadedCommunicator(
      CallPlanner planner, Function<Communicator, Offload> connect, Offload offload) {
    super(planner);
    this.connect = connect;
    this.offload = offload;
    this.plain = new GroupCommunicator(planner);
  }

  /** Connects the group to the library, in a collective call. */
  static GroupCommunicator connected(CallPlanner planner, Function<Communicator, Offload> connect) {
    Offload offload =
        planner.context().orFailGang(() -> connect.apply(new GroupCommunicator(planner)));
    OffloadedCommunicator view = new OffloadedCommunicator(planner, connect, offload);
    view.connected = true;
    return view;
  }

  @Override
  GroupCommunicator with(CallPlanner other) {
    if (other.algorithm() != Algorithm.AUTO) {
      LOG.warn(
          "{} is an algorithm of our own transports, so this view does not use {}.",
          other.algorithm(),
          offload);
      return super.with(other);
    }
    return other.group().equals(planner.group())
        ? this
        : new OffloadedCommunicator(other, connect, offload);
  }

  /** Connecting is a blocking collective, so it runs on the caller's thread, after the split. */
  @Override
  public Communicator split(int color, int key) {
    OffloadedCommunicator part = (OffloadedCommunicator) super.split(color, key);
    part.connect();
    return part;
  }

  /** Connects once. After a non-blocking split, the group's first collective does so. */
  private void connect() {
    if (!connected) {
      offload = planner.context().orFailGang(() -> connect.apply(plain));
      connected = true;
    }
  }

  private void agreeAndRun(String call, Tensor data, Tensor out, Runnable work) {
    planner.awaitTurn(MemoryAccess.of(data, out));
    Rank.checkAgreement(plain, call + " with " + Tensors.describe(data));
    connect();
    if (data.size() > 0) {
      context().orFailGang(Executors.callable(work));
    }
  }

  /** Checks and returns the reducer that the library runs: SUM for AVG. */
  private ReduceOp reducer(ReduceOp op, Tensor data) {
    ReduceOp plainOp = Checks.present(op, "op").equals(ReduceOp.AVG) ? ReduceOp.SUM : op;
    offload.checkReducer(
        plainOp, MeanEncoding.of(op, Checks.present(data, "data").elementType(), size()).type());
    return plainOp;
  }

  /** Runs the library's reduction between the encoding and the decoding of a mean. */
  private void combine(Tensor data, ReduceOp op, Tensor result, BiConsumer<Tensor, Tensor> call) {
    MeanEncoding encoding = MeanEncoding.of(op, data.elementType(), size());
    Tensor input = encoding.outOfPlace(data);
    Tensor sums = encoding.inPlace(result);
    encoding.encode(Span.of(data), Span.of(input));
    call.accept(input, sums);
    encoding.decode(Span.of(sums), size(), Span.of(result));
  }

  @Override
  public void allReduceInto(Tensor data, ReduceOp op, Tensor out) {
    ReduceOp reducer = reducer(op, data);
    CallPlanner.output(Checks.present(out, "out"), data, Tensors.rows(data));
    Runnable work =
        () -> combine(data, op, out, (in, sums) -> offload.allReduce(in, reducer, sums));
    agreeAndRun("allReduce " + op, data, out, work);
  }

  @Override
  Tensor reduceScatter(Tensor data, ReduceOp op, int @Nullable [] counts, @Nullable Tensor out) {
    ReduceOp reducer = reducer(op, data);
    BlockLayout rows = planner.scatteredRows(data, counts);
    Tensor result = CallPlanner.output(out, data, rows.count(rank()));
    String call = "reduceScatter " + op + " into " + Arrays.toString(rows.counts());
    BiConsumer<Tensor, Tensor> scatter = (in, sums) -> reduceScatterPadded(in, reducer, rows, sums);
    agreeAndRun(call, data, result, () -> combine(data, op, result, scatter));
    return result;
  }

  private void reduceScatterPadded(Tensor data, ReduceOp op, BlockLayout rows, Tensor out) {
    Tensor padded = rows.paddedZeros(data);
    Tensor own = Tensors.zerosLike(data, rows.paddedRows());
    rows.forEachPadded(data, padded, Span::copyTo);
    offload.reduceScatter(padded, op, own);
    Span.of(own.slice(0, rows.count(rank()))).copyTo(Span.of(out));
  }

  @Override
  Tensor allGather(Tensor mine, @Nullable Tensor out) {
    Tensor result =
        CallPlanner.output(out, mine, (long) Tensors.rows(Checks.present(mine, "mine")) * size());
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
    int rows = new AllToAlls(planner).checkEqualBlocks(Checks.present(data, "data"));
    CallPlanner.output(Checks.present(out, "out"), data, rows);
    agreeAndRun("allToAll", data, out, () -> offload.allToAll(data, out));
  }

  @Override
  public void batchSendRecv(List<Transfer> transfers) {
    if (!connected) {
      // Connecting needs all ranks, but a transfer has only two. Both ends take this branch.
      LOG.warn("A group uses {} for transfers only after its first collective.", offload);
      super.batchSendRecv(transfers);
      return;
    }
    TransferBatch.check(planner, transfers);
    List<Transfer> headers = new ArrayList<>();
    for (Transfer each : transfers) {
      Tensor tensor = each.tensor();
      CallQueue queue = planner.group().transferQueue(each.peer(), each.isSend());
      planner.engine().awaitTurn(queue, MemoryAccess.transferring(tensor, each.isSend()));
      Tensor header = ShapeHeaders.of(List.of(tensor)).asTensor();
      int peer = each.peer();
      headers.add(each.isSend() ? Transfer.send(header, peer) : Transfer.receive(header, peer));
    }
    plain.batchSendRecv(headers);
    context().orFailGang(Executors.callable(() -> checkAndTransfer(headers, transfers)));
  }

  private void checkAndTransfer(List<Transfer> headers, List<Transfer> transfers) {
    for (int i = 0; i < headers.size(); i++) {
      checkAlike(headers.get(i).tensor().toIntArray(), transfers.get(i));
    }
    List<Transfer> filled = transfers.stream().filter(each -> each.tensor().size() > 0).toList();
    if (!filled.isEmpty()) {
      offload.batchSendRecv(filled);
    }
  }

  private static void checkAlike(int[] header, Transfer expected) {
    int sent = Shapes.size(TensorBytes.shape(header));
    ElementType type = TensorBytes.type(header);
    if (type != expected.tensor().elementType() || sent != expected.tensor().size()) {
      throw Checks.badArgument(
          "Rank %d sends %d %s values, but the receive expects %s.",
          expected.peer(), sent, type, Tensors.describe(expected.tensor()));
    }
  }
}
