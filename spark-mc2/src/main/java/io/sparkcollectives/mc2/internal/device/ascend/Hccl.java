package io.sparkcollectives.mc2.internal.device.ascend;

import static io.sparkcollectives.internal.util.Checks.require;

import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.calls.Agreement;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.calls.Offload;
import io.sparkcollectives.internal.calls.OffloadedCommunicator;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.mc2.internal.device.Devices;
import io.sparkcollectives.mc2.internal.device.Worker;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/** One HCCL communicator, which its driver destroys. Tensors are staged on the device. */
public final class Hccl implements Offload {
  private static final int ROOT_INFO_BYTES = 4108;
  private static final int NAME_BYTES = 128;
  private static final int ITEM_BYTES = 32;

  /** In the order of their numbers. */
  private static final List<ReduceOp> REDUCERS =
      List.of(ReduceOp.SUM, ReduceOp.PROD, ReduceOp.MAX, ReduceOp.MIN);

  private final Worker<AscendDriver> worker;
  private final int size;
  private final Pointer handle;
  private final String name;

  /** A collective call: rank 0's root info travels by our own broadcast. */
  Hccl(Worker<AscendDriver> worker, Communicator comm) {
    this.worker = worker;
    this.size = comm.size();
    int rank = comm.rank();
    byte[] info = new byte[ROOT_INFO_BYTES];
    if (rank == 0) {
      worker.run(driver -> driver.call("HcclGetRootInfo", info));
    }
    comm.using(Algorithm.AUTO).broadcast(Tensor.of(info), 0);
    this.handle =
        worker.call(
            driver -> {
              PointerByReference made = new PointerByReference();
              driver.call("HcclCommInitRootInfo", size, info, rank, made);
              return driver.owning(made.getValue(), "HcclCommDestroy");
            });
    byte[] text = new byte[NAME_BYTES];
    worker.run(driver -> driver.call("HcclGetCommName", handle, text));
    this.name = Native.toString(text, "UTF-8");
  }

  /** A collective call. The view lasts until the gang ends. */
  public static Communicator view(Communicator comm) {
    RankContext rank = GroupCommunicator.contextOf(comm);
    Worker<AscendDriver> worker =
        Devices.onAllRanks(
            comm,
            rank.settings().get(Settings.NPU_RESOURCE),
            address -> {
              AscendDriver driver = new AscendDriver(rank.settings(), address);
              driver.loadHccl();
              return Worker.start(rank, driver);
            });
    rank.atEnd(worker::close);
    Optional<String> shared = sharedDevice(comm, worker.call(AscendDriver::address));
    require(shared.isEmpty(), "%s.", shared.orElse(""));
    return new OffloadedCommunicator(comm, rank.orFailGang(() -> new Hccl(worker, comm)));
  }

  /** A collective call. Says so if two ranks have one device, which HCCL refuses. */
  static Optional<String> sharedDevice(Communicator comm, int address) {
    List<String> devices =
        Agreement.texts(
            comm.using(Algorithm.AUTO),
            "device "
                + address
                + " of "
                + GroupCommunicator.contextOf(comm).member().seat().host());
    return devices.stream()
        .filter(device -> Collections.frequency(devices, device) > 1)
        .findFirst()
        .map(device -> "HCCL needs a device for each rank, but several share " + device);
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
    worker.run(
        driver -> {
          try (Operation operation = new Operation(driver)) {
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
