package io.sparkcollectives.blas;

import io.sparkcollectives.spi.Setting;
import io.sparkcollectives.spi.Settings;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** The settings that choose a device. docs/cluster.md explains them. */
public final class DeviceSettings implements Settings.Module {
  /** The hardware that multiplies. AUTO follows the task's resources. */
  public enum DeviceKind {
    AUTO,
    CPU,
    ASCEND,
    CUDA
  }

  /** The library that multiplies on a CPU. NATIVE means oneDNN and OpenBLAS. */
  public enum CpuLibrary {
    NATIVE,
    BREEZE
  }

  public static final Setting<DeviceKind> DEVICE =
      Setting.oneOf("device", List.of(DeviceKind.values()));
  public static final Setting<String> NPU_RESOURCE =
      new Setting<>(
          "npuResource",
          "npu",
          "the name of a Spark resource",
          text -> Optional.of(text).filter(name -> name.matches("[^.\\s]+")));

  // For tests and benchmarks: not listed to users, and free to change.
  public static final Setting<CpuLibrary> MATMUL =
      Setting.oneOf("internal.matmul", List.of(CpuLibrary.values()));
  public static final Setting<Optional<Path>> LIBRARY_FOLDER =
      Setting.optional("internal.libraryFolder", Path::of);

  @Override
  public List<Setting<?>> settings() {
    return List.of(DEVICE, NPU_RESOURCE, MATMUL, LIBRARY_FOLDER);
  }
}
