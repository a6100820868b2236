package io.sparkcollectives.blas.select;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.DeviceSettings;
import io.sparkcollectives.blas.DeviceSettings.DeviceKind;
import io.sparkcollectives.blas.accelerator.AssignedDevice;
import io.sparkcollectives.blas.ascend.AscendDevice;
import io.sparkcollectives.blas.cpu.CpuDevices;
import io.sparkcollectives.blas.cuda.CudaStream;
import io.sparkcollectives.spi.Rank;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Chooses and opens the device that multiplies, from the settings and the task's resources. */
public final class Devices {
  private static final Logger LOG = LoggerFactory.getLogger(Devices.class);
  private static final String GPU = "gpu";
  private static final int RETRY_MINUTES = 2;
  private static final Set<String> WARNED_REASONS = ConcurrentHashMap.newKeySet();

  /** Whether each accelerator opened, by {@link #assignment} and element type. */
  private static final Map<Object, Boolean> USABLE = new ConcurrentHashMap<>();

  private Devices() {}

  /** Opens the same kind of device on all ranks. With an accelerator, it is a collective call. */
  public static Device open(Communicator comm, ElementType type) {
    Rank rank = Rank.of(comm);
    IntFunction<Device> open =
        address ->
            kind(rank) == DeviceKind.ASCEND
                ? new AscendDevice(comm, type, address)
                : CudaStream.openDevice(rank, type, address);
    return orCpu(
        rank, type, () -> AssignedDevice.openOnAllRanks(comm, resource(rank), open, Device::close));
  }

  /** Opens the device of a task that is in no gang. */
  public static Device openAlone(Rank task, ElementType type) {
    return fallsBackToCpu(task, type) ? cpu(task, type) : tryAlone(task, type);
  }

  /** Opens a CPU device, whatever resources the rank has. */
  public static Device cpu(Rank rank, ElementType type) {
    return CpuDevices.open(rank, type);
  }

  /** A cache key that is equal for tasks to which {@link #openAlone} gives the same device. */
  public static List<Object> identity(Rank task, ElementType type) {
    Object hardware = fallsBackToCpu(task, type) ? DeviceKind.CPU : assignment(task);
    return List.of(hardware, task.settings().get(DeviceSettings.MATMUL), task.cores());
  }

  private static Device tryAlone(Rank task, ElementType type) {
    IntFunction<Device> open =
        address ->
            kind(task) == DeviceKind.ASCEND
                ? AscendDevice.openAlone(task, type, address)
                : CudaStream.openDevice(task, type, address);
    return orCpu(task, type, () -> AssignedDevice.open(task, resource(task), open));
  }

  /** Opens the CPU if the rank has no accelerator, or if under AUTO the accelerator fails. */
  private static Device orCpu(Rank rank, ElementType type, Supplier<Device> accelerator) {
    if (kind(rank) != DeviceKind.CPU) {
      try {
        return accelerator.get();
      } catch (IllegalArgumentException unusable) {
        if (!isAuto(rank)) {
          throw unusable;
        }
        // Warns once for each reason, whichever rank, task or device meets it.
        String message = String.valueOf(unusable.getMessage());
        String reason = message.replaceAll("^.*?" + AssignedDevice.UNUSABLE + "|\\b\\d+", "");
        if (WARNED_REASONS.add(reason)) {
          LOG.warn("The operators compute on the CPU. {}", message);
        }
      }
    }
    return cpu(rank, type);
  }

  /**
   * Tries the accelerator before weights are loaded, so that the tasks of several unusable devices
   * can share one copy on the CPU. A failure may pass, so it is forgotten after a while.
   */
  private static boolean fallsBackToCpu(Rank task, ElementType type) {
    if (!isAuto(task) || kind(task) == DeviceKind.CPU) {
      return false;
    }
    Object key = List.of(assignment(task), type);
    Boolean usable = USABLE.get(key);
    if (usable == null) {
      try (Device trial = tryAlone(task, type)) {
        usable = trial.kind() == Device.Hardware.ACCELERATOR;
      }
      USABLE.put(key, usable);
      if (!usable) {
        CompletableFuture.delayedExecutor(RETRY_MINUTES, TimeUnit.MINUTES, Runnable::run)
            .execute(() -> USABLE.remove(key, false));
      }
    }
    return !usable;
  }

  /** All that decides which hardware a task opens, and through which libraries. */
  private static List<Object> assignment(Rank task) {
    Object address = kind(task) == DeviceKind.CPU ? "" : task.resource(resource(task));
    return List.of(
        isAuto(task), kind(task), address, task.settings().get(DeviceSettings.LIBRARY_FOLDER));
  }

  private static boolean isAuto(Rank rank) {
    return rank.settings().get(DeviceSettings.DEVICE) == DeviceKind.AUTO;
  }

  /** The setting {@code device}, with AUTO resolved by the rank's resources. */
  private static DeviceKind kind(Rank rank) {
    if (!isAuto(rank)) {
      return rank.settings().get(DeviceSettings.DEVICE);
    } else if (rank.resource(rank.settings().get(DeviceSettings.NPU_RESOURCE)).isPresent()) {
      return DeviceKind.ASCEND;
    }
    return rank.resource(GPU).isPresent() ? DeviceKind.CUDA : DeviceKind.CPU;
  }

  /** The name of the resource that holds the address of the rank's accelerator. */
  private static String resource(Rank rank) {
    return kind(rank) == DeviceKind.ASCEND ? rank.settings().get(DeviceSettings.NPU_RESOURCE) : GPU;
  }
}
