package io.sparkcollectives.blas.select;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.DeviceException;
import io.sparkcollectives.blas.DeviceSettings;
import io.sparkcollectives.blas.DeviceSettings.DeviceKind;
import io.sparkcollectives.blas.Natives;
import io.sparkcollectives.blas.Netlib;
import io.sparkcollectives.blas.OneDnn;
import io.sparkcollectives.blas.OpenBlas;
import io.sparkcollectives.blas.ascend.AscendDevice;
import io.sparkcollectives.blas.cuda.CudaStream;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.Agreement;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Chooses a rank's device, and the same kind on all ranks. */
public final class Devices {
  private static final Logger LOG = LoggerFactory.getLogger(Devices.class);
  private static final Set<String> WARNED = ConcurrentHashMap.newKeySet();
  private static final Map<Object, Boolean> USABLE = new ConcurrentHashMap<>();
  private static final Duration RETRY = Duration.ofMinutes(2);

  private static final String GPU = "gpu";
  private static final String UNUSABLE = " cannot use its ";

  private Devices() {}

  /** A collective call, unless the setting and the resources leave only the CPU. */
  public static Device open(Communicator comm, ElementType type) {
    Rank rank = Rank.of(comm);
    return choose(
        rank,
        type,
        address -> AscendDevice.open(comm, type, address),
        (resource, open) -> onAllRanks(comm, resource, open, Device::close));
  }

  /** For a task without a gang. */
  public static Device openAlone(Rank task, ElementType type) {
    return fallsBack(task, type) ? cpu(task, type) : chooseAlone(task, type);
  }

  private static Device chooseAlone(Rank task, ElementType type) {
    return choose(
        task,
        type,
        address -> AscendDevice.openAlone(task, type, address),
        (resource, open) -> onOne(task, resource, open));
  }

  /** Equal for tasks that {@link #openAlone} gives the same device. */
  public static List<Object> identity(Rank task, ElementType type) {
    return List.of(
        fallsBack(task, type) ? DeviceKind.CPU : assigned(task),
        task.settings().get(DeviceSettings.MATMUL),
        task.cores());
  }

  private static List<Object> assigned(Rank task) {
    Settings settings = task.settings();
    return List.of(
        settings.get(DeviceSettings.DEVICE),
        settings.get(DeviceSettings.LIBRARY_FOLDER),
        kind(task),
        switch (kind(task)) {
          case ASCEND -> task.resource(settings.get(DeviceSettings.NPU_RESOURCE));
          case CUDA -> task.resource(GPU);
          case AUTO, CPU -> "";
        });
  }

  /**
   * Known before weights are loaded, so that the tasks of several unusable devices share one copy.
   * A failure may pass, so it is forgotten after a while.
   */
  private static boolean fallsBack(Rank task, ElementType type) {
    if (task.settings().get(DeviceSettings.DEVICE) != DeviceKind.AUTO
        || kind(task) == DeviceKind.CPU) {
      return false;
    }
    Object key = List.of(assigned(task), type);
    Boolean usable = USABLE.get(key);
    if (usable == null) {
      try (Device trial = chooseAlone(task, type)) {
        usable = trial.kind() == Device.Kind.ACCELERATOR;
      }
      USABLE.put(key, usable);
      if (!usable) {
        CompletableFuture.delayedExecutor(RETRY.toSeconds(), TimeUnit.SECONDS, Runnable::run)
            .execute(() -> USABLE.remove(key, false));
      }
    }
    return !usable;
  }

  /** The setting, with AUTO resolved by the rank's resources. */
  private static DeviceKind kind(Rank rank) {
    DeviceKind wanted = rank.settings().get(DeviceSettings.DEVICE);
    if (wanted != DeviceKind.AUTO) {
      return wanted;
    } else if (rank.resource(rank.settings().get(DeviceSettings.NPU_RESOURCE)).isPresent()) {
      return DeviceKind.ASCEND;
    }
    return rank.resource(GPU).isPresent() ? DeviceKind.CUDA : DeviceKind.CPU;
  }

  private static Device choose(
      Rank rank,
      ElementType type,
      IntFunction<Device> ascend,
      BiFunction<String, IntFunction<Device>, Device> opener) {
    try {
      if (kind(rank) == DeviceKind.ASCEND) {
        return opener.apply(rank.settings().get(DeviceSettings.NPU_RESOURCE), ascend);
      }
      if (kind(rank) == DeviceKind.CUDA) {
        return opener.apply(GPU, address -> CudaStream.openDevice(rank, type, address));
      }
    } catch (IllegalArgumentException unusable) {
      if (rank.settings().get(DeviceSettings.DEVICE) != DeviceKind.AUTO) {
        throw unusable;
      }
      // Once for each reason, whichever rank, task or device meets it.
      if (WARNED.add(
          String.valueOf(unusable.getMessage()).replaceAll("^.*?" + UNUSABLE + "|\\b\\d+", ""))) {
        LOG.warn("The operators compute on the CPU. {}", unusable.getMessage());
      }
    }
    return cpu(rank, type);
  }

  /**
   * A collective call. If any rank fails to open its device, all throw IllegalArgumentException.
   *
   * @param undo for the device that this rank has opened by then
   */
  public static <D> D onAllRanks(
      Communicator comm, String resource, IntFunction<D> open, Consumer<D> undo) {
    Rank rank = Rank.of(comm);
    D device = null;
    String problem = "";
    try {
      device = onOne(rank, resource, open);
    } catch (IllegalArgumentException e) {
      problem = String.valueOf(e.getMessage());
    }
    try {
      for (String each : Agreement.texts(comm, problem)) {
        require(each.isEmpty(), "%s", each);
      }
      return requireNonNull(device);
    } catch (RuntimeException e) {
      if (device != null) {
        undo.accept(device);
      }
      throw e;
    }
  }

  private static <D> D onOne(Rank rank, String resource, IntFunction<D> open) {
    try {
      return open.apply(address(rank, resource));
    } catch (IllegalArgumentException | DeviceException | LinkageError e) {
      throw new IllegalArgumentException(
          rank + UNUSABLE + "'" + resource + "' device: " + e.getMessage(), e);
    }
  }

  private static int address(Rank rank, String resource) {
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

  public static Device cpu(Rank rank, ElementType type) {
    boolean natives =
        rank.settings().get(DeviceSettings.MATMUL) == DeviceSettings.CpuLibrary.NATIVE;
    if (type == ElementType.FLOAT64) {
      return natives && Natives.hasOpenBlas() ? new OpenBlas(rank.cores()) : new Netlib(type);
    }
    return natives && Natives.hasOneDnn() ? new OneDnn(type, rank.cores()) : new Netlib(type);
  }
}
