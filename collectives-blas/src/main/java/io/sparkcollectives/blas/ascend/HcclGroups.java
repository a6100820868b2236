package io.sparkcollectives.blas.ascend;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.blas.DeviceSettings;
import io.sparkcollectives.blas.accelerator.AssignedDevice;
import io.sparkcollectives.blas.accelerator.DeviceThread;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Rank.Offload;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A rank's HCCL communicators, one for each group of ranks, kept until the rank ends. Views and
 * fused operators share them and one thread, because HCCL takes one call at a time on a device.
 */
public final class HcclGroups {
  private static final Map<Rank, HcclGroups> BY_RANK = new ConcurrentHashMap<>();

  final DeviceThread<AscendStream> deviceThread;
  private final Map<List<String>, HcclCommunicator> byMembers = new ConcurrentHashMap<>();

  /** The members of the group that this rank has last fused an operator on. */
  private volatile List<String> fusedMembers = List.of();

  private HcclGroups(Rank rank, int address) {
    AscendStream stream = new AscendStream(rank.settings(), address);
    stream.loadHccl();
    require(
        !rank.settings().isReproducible() || !CannEnvironment.determinism().equals("false"),
        "HCCL's sums would differ from run to run, as this process has %1$s=false from its environment or its first job. Set spark.executorEnv.%1$s=true, or spark.collectives.reproducible=false.",
        CannEnvironment.DETERMINISTIC);
    this.deviceThread = DeviceThread.start(rank, stream);
  }

  static HcclGroups of(Rank rank, int address) {
    HcclGroups known = BY_RANK.get(rank);
    if (known != null) {
      return known;
    }
    // Opened outside the map's lock, where a device that hangs would hold up other ranks.
    HcclGroups created = new HcclGroups(rank, address);
    BY_RANK.put(rank, created);
    var unused =
        rank.atEnd(
            () -> {
              BY_RANK.remove(rank);
              created.deviceThread.close();
            });
    return created;
  }

  /** A collective call. Gives a view of {@code comm} that calls HCCL, until the gang ends. */
  public static Communicator view(Communicator comm) {
    Rank rank = Rank.of(comm);
    String resource = rank.settings().get(DeviceSettings.NPU_RESOURCE);
    HcclGroups groups =
        AssignedDevice.openOnAllRanks(comm, resource, address -> of(rank, address), kept -> {});
    Optional<String> obstacle = obstacle(comm, groups.deviceThread);
    require(obstacle.isEmpty(), "%s.", obstacle.orElse(""));
    return Offload.view(comm, groups::get);
  }

  /** A collective call. Gives the reason why HCCL would refuse the ranks' devices, if any. */
  static Optional<String> obstacle(Communicator comm, DeviceThread<AscendStream> thread) {
    List<String> devices =
        Rank.gatherTexts(comm, Rank.of(comm).orFailGang(() -> deviceName(comm, thread)));
    if (!Rank.allAgree(comm, CannEnvironment.determinism())) {
      String variable = "spark.executorEnv." + CannEnvironment.DETERMINISTIC;
      return Optional.of("HCCL needs one value of " + variable + " on all ranks");
    }
    return devices.stream()
        .filter(device -> Collections.frequency(devices, device) > 1)
        .findFirst()
        .map(device -> "HCCL needs a device for each rank, but several share " + device);
  }

  /** Names the physical device. An address will not do, as each process numbers its own from 0. */
  private static String deviceName(Communicator comm, DeviceThread<AscendStream> thread) {
    OptionalInt physical = thread.call(AscendStream::physicalId);
    if (physical.isPresent()) {
      String machine = Long.toHexString(Rank.machine(comm));
      return "device " + physical.getAsInt() + " of machine " + machine;
    }
    // A container numbers the devices anew, but it also has a host name of its own.
    int address = thread.call(AscendStream::address);
    int id =
        CannEnvironment.get(NpuCount.VISIBLE)
            .flatMap(list -> NpuCount.visible(list).stream().skip(address).findFirst())
            .orElse(address);
    return "device " + id + " of " + Rank.of(comm).host();
  }

  /** A collective call. Whether the rank has so far fused operators only among these ranks. */
  static boolean hasFusedOnlyOn(Communicator group) {
    List<String> members = members(group);
    HcclGroups groups = BY_RANK.get(Rank.of(group));
    return groups == null || groups.fusedMembers.isEmpty() || groups.fusedMembers.equals(members);
  }

  /** A collective call. Gives the name of the group's communicator, for a fused operator. */
  String nameForFusing(Communicator group) {
    fusedMembers = members(group);
    return get(group).name();
  }

  /** A collective call. Gives the group's communicator, which the first call creates. */
  private HcclCommunicator get(Communicator group) {
    return byMembers.computeIfAbsent(
        members(group), unused -> new HcclCommunicator(deviceThread, group));
  }

  private static List<String> members(Communicator group) {
    return Rank.gatherTexts(group, Rank.of(group).toString());
  }
}
