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
import io.sparkcollectives.blas.DeviceThread;
import io.sparkcollectives.spi.Offload;
import io.sparkcollectives.spi.Rank;
import java.util.List;
import java.util.function.Consumer;

/** One HCCL communicator, which its stream destroys. Tensors are staged on the device. */
final class Hccl implements Offload {
  private static final int ROOT_INFO_BYTES = 4108;
  private static final int NAME_BYTES = 128;
  private static final int ITEM_BYTES = 32;

  /** In the order of their numbers. */
  private static final List<ReduceOp> REDUCERS =
      List.of(ReduceOp.SUM, ReduceOp.PROD, ReduceOp.MAX, ReduceOp.MIN);

  private final DeviceThread<AscendStream> deviceThread;
  private final int size;
  private final Pointer handle;
  private final String name;

  /** A collective call: rank 0's root info travels by our own broadcast. */
  Hccl(DeviceThread<AscendStream> deviceThread, Communicator comm) {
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
              PointerByReference made = new PointerByReference();
              stream.call("HcclCommInitRootInfo", size, info, rank, made);
              return stream.owning(made.getValue(), "HcclCommDestroy");
            });
    byte[] text = new byte[NAME_BYTES];
    deviceThread.run(stream -> stream.call("HcclGetCommName", handle, text));
    this.name = Native.toString(text, "UTF-8");
  }

  @Override
  public String toString() {
    return "HCCL";
  }

  /** What the fused operators know it by. */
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

  /** Not the numbers of aclDataType. */
  private static int code(Tensor tensor) {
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

  private void staged(Consumer<Operation> call) {
    deviceThread.run(
        stream -> {
          try (Operation operation = new Operation(stream)) {
            call.accept(operation);
          }
        });
  }

  @Override
  public void allReduce(Tensor data, ReduceOp op, Tensor out) {
    staged(
        call ->
            call.launch(
                "HcclAllReduce",
                call.upload(data),
                call.roomFor(out),
                data.size(),
                code(data),
                REDUCERS.indexOf(op),
                handle));
  }

  @Override
  public void reduceScatter(Tensor data, ReduceOp op, Tensor out) {
    staged(
        call ->
            call.launch(
                "HcclReduceScatter",
                call.upload(data),
                call.roomFor(out),
                out.size(),
                code(data),
                REDUCERS.indexOf(op),
                handle));
  }

  @Override
  public void allGather(Tensor mine, Tensor out) {
    staged(
        call ->
            call.launch(
                "HcclAllGather",
                call.upload(mine),
                call.roomFor(out),
                mine.size(),
                code(mine),
                handle));
  }

  @Override
  public void allToAll(Tensor data, Tensor out) {
    long each = data.size() / size;
    staged(
        call ->
            call.launch(
                "HcclAlltoAll",
                call.upload(data),
                each,
                code(data),
                call.roomFor(out),
                each,
                code(data),
                handle));
  }

  @Override
  public void batchSendRecv(List<Transfer> transfers) {
    staged(
        call -> {
          try (Memory items = new Memory((long) ITEM_BYTES * transfers.size())) {
            items.clear();
            for (int i = 0; i < transfers.size(); i++) {
              Transfer transfer = transfers.get(i);
              Pointer item = items.share((long) ITEM_BYTES * i);
              item.setInt(0, transfer.isSend() ? 0 : 1);
              item.setPointer(
                  8,
                  transfer.isSend()
                      ? call.upload(transfer.tensor())
                      : call.roomFor(transfer.tensor()));
              item.setLong(16, transfer.tensor().size());
              item.setInt(24, code(transfer.tensor()));
              item.setInt(28, transfer.peer());
            }
            call.launch("HcclBatchSendRecv", items, transfers.size(), handle);
          }
        });
  }
}
