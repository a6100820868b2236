package io.sparkcollectives.blas.ascend;

import static io.sparkcollectives.internal.util.Checks.require;

import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.blas.accelerator.DeviceThread;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Rank.Offload;
import java.util.List;

/** One HCCL communicator, which is destroyed with its stream. Calls copy tensors in and out. */
final class HcclCommunicator implements Offload {
  private static final int ROOT_INFO_BYTES = 4108;
  private static final int NAME_BYTES = 128;
  private static final int ITEM_BYTES = 32;

  /** HCCL's reduce operations. The index of each is its HcclReduceOp. */
  private static final List<ReduceOp> REDUCERS =
      List.of(ReduceOp.SUM, ReduceOp.PROD, ReduceOp.MAX, ReduceOp.MIN);

  private final DeviceThread<AscendStream> deviceThread;
  private final int size;
  private final Pointer handle;
  private final String name;

  /** A collective call: rank 0's root info travels by our own broadcast. */
  HcclCommunicator(DeviceThread<AscendStream> deviceThread, Communicator comm) {
    this.deviceThread = deviceThread;
    this.size = comm.size();
    int rank = comm.rank();
    byte[] info = new byte[ROOT_INFO_BYTES];
    if (rank == 0) {
      deviceThread.run(stream -> stream.call("HcclGetRootInfo", info));
    }
    Rank.builtIn(comm).broadcast(Tensor.of(info), 0);
    this.handle =
        deviceThread.call(
            stream -> {
              PointerByReference created = new PointerByReference();
              stream.call("HcclCommInitRootInfo", size, info, rank, created);
              return stream.owning(created.getValue(), "HcclCommDestroy");
            });
    byte[] text = new byte[NAME_BYTES];
    deviceThread.run(stream -> stream.call("HcclGetCommName", handle, text));
    this.name = Native.toString(text, "UTF-8");
  }

  @Override
  public String toString() {
    return "HCCL";
  }

  /** The name by which fused operators refer to this communicator. */
  String name() {
    return name;
  }

  @Override
  public void checkReducer(ReduceOp op, ElementType type) {
    require(REDUCERS.contains(op), "op is %s; HCCL expects SUM, PROD, MIN, MAX or AVG.", op);
    require(
        type != ElementType.FLOAT64,
        "data is FLOAT64, which HCCL cannot reduce; expected another type.");
    require(
        type != ElementType.BFLOAT16 || !op.equals(ReduceOp.PROD),
        "HCCL has no PROD for BFLOAT16 data; expected another op or type.");
  }

  /** The HcclDataType of a tensor. Its numbers differ from those of aclDataType. */
  private static int dataType(Tensor tensor) {
    return switch (tensor.elementType()) {
      case INT8 -> 0;
      case INT32 -> 2;
      case FLOAT16 -> 3;
      case FLOAT32 -> 4;
      case INT64 -> 5;
      case FLOAT64 -> 10;
      case BFLOAT16 -> 11;
    };
  }

  @Override
  public void allReduce(Tensor data, ReduceOp op, Tensor out) {
    reduce("HcclAllReduce", data, op, out);
  }

  @Override
  public void reduceScatter(Tensor data, ReduceOp op, Tensor out) {
    reduce("HcclReduceScatter", data, op, out);
  }

  private void reduce(String function, Tensor data, ReduceOp op, Tensor out) {
    int type = dataType(data);
    int reducer = REDUCERS.indexOf(op);
    CannCall.on(
        deviceThread,
        call ->
            call.launch(
                function,
                call.upload(data),
                call.downloadTo(out),
                out.size(),
                type,
                reducer,
                handle));
  }

  @Override
  public void allGather(Tensor mine, Tensor out) {
    int type = dataType(mine);
    CannCall.on(
        deviceThread,
        call ->
            call.launch(
                "HcclAllGather",
                call.upload(mine),
                call.downloadTo(out),
                mine.size(),
                type,
                handle));
  }

  @Override
  public void allToAll(Tensor data, Tensor out) {
    long each = data.size() / size;
    int type = dataType(data);
    CannCall.on(
        deviceThread,
        call -> {
          Pointer sent = call.upload(data);
          call.launch("HcclAlltoAll", sent, each, type, call.downloadTo(out), each, type, handle);
        });
  }

  @Override
  public void batchSendRecv(List<Transfer> transfers) {
    CannCall.on(deviceThread, call -> launchTransfers(call, transfers));
  }

  /** Lays the transfers out as an array of HcclSendRecvItem. */
  private void launchTransfers(CannCall call, List<Transfer> transfers) {
    try (Memory items = new Memory((long) ITEM_BYTES * transfers.size())) {
      items.clear();
      for (int i = 0; i < transfers.size(); i++) {
        Transfer transfer = transfers.get(i);
        Tensor tensor = transfer.tensor();
        Pointer item = items.share((long) ITEM_BYTES * i);
        item.setInt(0, transfer.isSend() ? 0 : 1);
        item.setPointer(8, transfer.isSend() ? call.upload(tensor) : call.downloadTo(tensor));
        item.setLong(16, tensor.size());
        item.setInt(24, dataType(tensor));
        item.setInt(28, transfer.peer());
      }
      call.launch("HcclBatchSendRecv", items, transfers.size(), handle);
    }
  }
}
