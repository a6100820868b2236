package io.sparkcollectives.mc2.internal.device;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.calls.Agreement;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.mc2.internal.device.ascend.AscendDevice;
import io.sparkcollectives.mc2.internal.device.cuda.CudaDriver;
import java.io.Closeable;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntFunction;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Chooses a rank's device, and the same kind on all ranks. */
public final class Devices {
  private static final Logger LOG = LoggerFactory.getLogger(Devices.class);
  private static final Set<String> WARNED = ConcurrentHashMap.newKeySet();

  private Devices() {}

  /** A collective call, unless the setting and the resources leave only the CPU. */
  public static Device open(Communicator comm, ElementType type) {
    RankContext rank = GroupCommunicator.contextOf(comm);
    String wanted = rank.settings().get(Settings.DEVICE);
    String npu = rank.settings().get(Settings.NPU_RESOURCE);
    boolean auto = wanted.equals("auto");
    try {
      if (wanted.equals("ascend") || (auto && rank.resource(npu).isPresent())) {
        return onAllRanks(comm, npu, address -> AscendDevice.open(comm, type, address));
      }
      if (wanted.equals("cuda") || (auto && rank.resource("gpu").isPresent())) {
        return onAllRanks(comm, "gpu", address -> CudaDriver.openDevice(rank, type, address));
      }
    } catch (IllegalArgumentException unusable) {
      if (!auto) {
        throw unusable;
      }
      if (WARNED.add(String.valueOf(unusable.getMessage()))) {
        LOG.warn("The operators compute on the CPU. {}", unusable.getMessage());
      }
    }
    return cpu(rank, type);
  }

  /**
   * A collective call. If any rank fails to open its device, all throw IllegalArgumentException.
   */
  public static <D extends Closeable> D onAllRanks(
      Communicator comm, String resource, IntFunction<D> open) {
    RankContext rank = GroupCommunicator.contextOf(comm);
    D device = null;
    String problem = "";
    try {
      device = open.apply(address(rank, resource));
    } catch (IllegalArgumentException | DeviceException | LinkageError e) {
      problem =
          rank.member().seat() + " cannot use its '" + resource + "' device: " + e.getMessage();
    }
    try {
      for (String each : Agreement.texts(comm.using(Algorithm.AUTO), problem)) {
        require(each.isEmpty(), "%s", each);
      }
      return requireNonNull(device);
    } catch (RuntimeException e) {
      Resources.closeQuietly(device);
      throw e;
    }
  }

  private static int address(RankContext rank, String resource) {
    String address =
        rank.resource(resource)
            .orElseThrow(
                () ->
                    Checks.badArgument(
                        "its task has no resource '%s'; expected spark.task.resource.%s.amount and spark.executor.resource.%s.amount to be set.",
                        resource, resource, resource));
    require(
        address.matches("\\d{1,9}"), "its address is '%s'; expected the device's index.", address);
    return Integer.parseInt(address);
  }

  private static Device cpu(RankContext rank, ElementType type) {
    boolean natives = rank.settings().get(Settings.MATMUL).equals("native");
    if (type == ElementType.FLOAT64) {
      return natives && Natives.hasOpenBlas() ? new OpenBlas(rank.cores()) : new Netlib(type);
    }
    return natives && Natives.hasOneDnn() ? new OneDnn(type, rank.cores()) : new Netlib(type);
  }
}
