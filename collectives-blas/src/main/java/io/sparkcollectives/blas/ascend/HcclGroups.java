package io.sparkcollectives.blas.ascend;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.blas.DeviceSettings;
import io.sparkcollectives.blas.DeviceThread;
import io.sparkcollectives.blas.select.Devices;
import io.sparkcollectives.spi.Agreement;
import io.sparkcollectives.spi.Offload;
import io.sparkcollectives.spi.Rank;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A rank's HCCL communicators, one for each group of ranks, until the rank ends. Its views and
 * fused operators share them and one thread, as HCCL takes one call at a time on a device.
 */
public final class HcclGroups {

  private static final Map<Rank, HcclGroups> BY_RANK = new ConcurrentHashMap<>();

  final DeviceThread<AscendStream> deviceThread;
  private final Map<List<String>, Hccl> byMembers = new ConcurrentHashMap<>();
  private volatile List<String> fused = List.of();

  private HcclGroups(Rank rank, int address) {
    AscendStream stream = new AscendStream(rank.settings(), address);
    stream.loadHccl();
    require(
        !rank.settings().isReproducible() || !Environment.determinism().equals("false"),
        "HCCL's sums would differ from run to run, as this process has %s=false from its environment or its first job. Set spark.executorEnv.%s=true, or spark.collectives.reproducible=false.",
        Environment.DETERMINISTIC,
        Environment.DETERMINISTIC);
    this.deviceThread = DeviceThread.start(rank, stream);
  }

  static HcclGroups of(Rank rank, int address) {
    HcclGroups known = BY_RANK.get(rank);
    if (known != null) {
      return known;
    }
    // Not inside the map's lock, where a device that hangs would hold up other ranks.
    HcclGroups made = new HcclGroups(rank, address);
    BY_RANK.put(rank, made);
    var unused =
        rank.atEnd(
            () -> {
              BY_RANK.remove(rank);
              made.deviceThread.close();
            });
    return made;
  }

  /** A collective call. The view lasts until the gang ends. */
  public static Communicator view(Communicator comm) {
    Rank rank = Rank.of(comm);
    HcclGroups groups =
        Devices.onAllRanks(
            comm,
            rank.settings().get(DeviceSettings.NPU_RESOURCE),
            address -> of(rank, address),
            kept -> {});
    Optional<String> obstacle = obstacle(comm, groups.deviceThread);
    require(obstacle.isEmpty(), "%s.", obstacle.orElse(""));
    return Offload.view(comm, groups::get);
  }

  /** A collective call. Why HCCL would refuse these ranks, each with the device of its thread. */
  static Optional<String> obstacle(Communicator comm, DeviceThread<AscendStream> thread) {
    List<String> devices =
        Agreement.texts(comm, Rank.of(comm).orFailGang(() -> device(comm, thread)));
    if (!Agreement.holds(comm, Environment.determinism())) {
      return Optional.of(
          "HCCL needs one value of spark.executorEnv."
              + Environment.DETERMINISTIC
              + " on all ranks");
    }
    return devices.stream()
        .filter(device -> Collections.frequency(devices, device) > 1)
        .findFirst()
        .map(device -> "HCCL needs a device for each rank, but several share " + device);
  }

  /** Processes number their devices from 0, so an address does not name one. */
  private static String device(Communicator comm, DeviceThread<AscendStream> thread) {
    OptionalInt physical = thread.call(AscendStream::physicalId);
    if (physical.isPresent()) {
      return "device "
          + physical.getAsInt()
          + " of machine "
          + Long.toHexString(Rank.machine(comm));
    }
    // A container numbers them anew, but it also has a host name of its own.
    int address = thread.call(AscendStream::address);
    int id =
        Environment.get(NpuCount.VISIBLE)
            .flatMap(list -> NpuCount.visible(list).stream().skip(address).findFirst())
            .orElse(address);
    return "device " + id + " of " + Rank.of(comm).host();
  }

  /** A collective call. Whether the rank has so far fused operators only among these ranks. */
  static boolean hasFusedOnlyOn(Communicator group) {
    List<String> members = members(group);
    HcclGroups groups = BY_RANK.get(Rank.of(group));
    return groups == null || groups.fused.isEmpty() || groups.fused.equals(members);
  }

  /** A collective call. Gives what fused operators know the group by. */
  String nameForFusing(Communicator group) {
    fused = members(group);
    return get(group).name();
  }

  /** A collective call. */
  private Hccl get(Communicator group) {
    return byMembers.computeIfAbsent(members(group), unused -> new Hccl(deviceThread, group));
  }

  private static List<String> members(Communicator group) {
    return Agreement.texts(group, Rank.of(group).toString());
  }
}
