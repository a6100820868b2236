package io.sparkcollectives.blas.cuda;

import com.sun.jna.Pointer;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.accelerator.Accelerator;
import io.sparkcollectives.blas.accelerator.DeviceException;
import io.sparkcollectives.blas.accelerator.DeviceStream;
import io.sparkcollectives.blas.accelerator.VendorLibraries;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** One CUDA stream with its own cuBLAS handle, which keeps results the same from run to run. */
public final class CudaStream extends DeviceStream {
  /** Three streams let a copy in, a product and a copy out overlap. */
  private static final int STREAMS = 3;

  private static final List<Integer> RELEASES = List.of(13, 12, 11);

  private static final int OUT_OF_MEMORY = 2;
  private static final int INSUFFICIENT_DRIVER = 35;
  private static final int CAPABILITY_MAJOR = 75;
  private static final int CAPABILITY_MINOR = 76;
  private static final int NON_BLOCKING = 1;
  private static final int PORTABLE = 1;
  private static final int TO_DEVICE = 1;
  private static final int TO_HOST = 2;
  private static final int NOT_TRANSPOSED = 0;
  private static final int COMPUTE_32F = 68;
  private static final int COMPUTE_64F = 70;
  private static final int ANY_ALGORITHM = -1;

  private final VendorLibraries libraries;
  private final int address;
  private @Nullable Pointer stream;
  private @Nullable Pointer blas;

  private CudaStream(VendorLibraries libraries, int address) {
    this.libraries = libraries;
    this.address = address;
  }

  public static Device openDevice(Rank rank, ElementType type, int address) {
    VendorLibraries libraries = newestRelease(rank.settings(), address);
    return new Accelerator<>(rank, type, STREAMS, () -> new CudaStream(libraries, address));
  }

  /** Opens the newest CUDA that can run. A release loads even if driver or GPU is too old. */
  private static VendorLibraries newestRelease(Settings settings, int address) {
    List<String> problems = new ArrayList<>();
    for (int release : RELEASES) {
      VendorLibraries libraries =
          new VendorLibraries(
              settings, "CUDA_HOME", "/usr/local/cuda", "/usr/local/cuda-" + release);
      try {
        libraries.openOne("libcudart.so." + (release == 11 ? "11.0" : release));
        if (libraries.status("cudaGetDeviceCount", (Object) new int[1]) == INSUFFICIENT_DRIVER) {
          problems.add("the driver is missing or too old for CUDA " + release);
        } else if (capability(libraries, address) < leastCapability(release)) {
          problems.add(
              "GPU %s is too old for CUDA %s; install an older CUDA beside it"
                  .formatted(address, release));
        } else {
          libraries.openOne("libcublas.so." + release);
          return libraries;
        }
      } catch (DeviceException e) {
        problems.add(e.getMessage());
      }
    }
    throw new DeviceException(String.join("; ", problems));
  }

  /** The compute capability, as 75 for 7.5. A silent GPU passes here, and fails when opened. */
  private static int capability(VendorLibraries libraries, int address) {
    int[] major = {0};
    int[] minor = {0};

    boolean known =
        libraries.status("cudaDeviceGetAttribute", major, CAPABILITY_MAJOR, address) == 0
            && libraries.status("cudaDeviceGetAttribute", minor, CAPABILITY_MINOR, address) == 0;
    return known ? 10 * major[0] + minor[0] : Integer.MAX_VALUE;
  }

  /** CUDA 13 has no kernels for Maxwell, Pascal and Volta, and CUDA 12 none for Kepler. */
  private static int leastCapability(int release) {
    return release >= 13 ? 75 : release == 12 ? 50 : 35;
  }

  @Override
  protected void call(String name, @Nullable Object... arguments) {
    int code = libraries.status(name, arguments);
    if (code == 0) {
      return;
    }
    String explainer = name.startsWith("cublas") ? "cublasGetStatusString" : "cudaGetErrorString";
    String text = libraries.has(explainer) ? ": " + libraries.text(explainer, code) : "";
    if (name.equals("cudaMalloc") && code == OUT_OF_MEMORY) {
      long[] free = {0};
      long[] total = {0};
      call("cudaMemGetInfo", free, total);
      text += String.format(Locale.ROOT, "; %,d of its %,d bytes are free", free[0], total[0]);
    }
    throw new DeviceException(
        name + " failed on GPU " + address + " with code " + code + text + ".");
  }

  @Override
  protected void open() {
    call("cudaSetDevice", address);
    stream = create("cudaStreamCreateWithFlags", NON_BLOCKING);
    own(stream, () -> call("cudaStreamDestroy", stream));
    blas = create("cublasCreate_v2");
    own(blas, () -> call("cublasDestroy_v2", blas));
    call("cublasSetStream_v2", blas, stream);
  }

  @Override
  protected String engine() {
    return "cuBLAS";
  }

  @Override
  protected Pointer mallocOnDevice(long bytes) {
    return create("cudaMalloc", bytes);
  }

  @Override
  protected void freeOnDevice(Pointer memory) {
    call("cudaFree", memory);
  }

  /** Host memory is pinned, so that copies overlap products. */
  @Override
  protected Pointer mallocOnHost(long bytes) {
    return create("cudaHostAlloc", bytes, PORTABLE);
  }

  @Override
  protected void freeOnHost(Pointer memory) {
    call("cudaFreeHost", memory);
  }

  @Override
  protected void copy(Pointer from, Pointer to, long bytes, boolean toDevice) {
    call("cudaMemcpyAsync", to, from, bytes, toDevice ? TO_DEVICE : TO_HOST, stream);
  }

  @Override
  protected ElementType productType(ElementType type) {
    return Device.accumulatorOf(type);
  }

  /** cuBLAS is column-major, where the same memory reads as the transpose: yT = WT · xT. */
  @Override
  protected void multiply(
      ElementType type, Pointer x, Pointer weight, Pointer y, int rows, int k, int n) {
    boolean doubles = type == ElementType.FLOAT64;
    Object one = doubles ? new double[] {1} : new float[] {1};
    Object zero = doubles ? new double[] {0} : new float[] {0};
    call(
        "cublasGemmEx",
        blas,
        NOT_TRANSPOSED,
        NOT_TRANSPOSED,
        n,
        rows,
        k,
        one,
        weight,
        dataType(type),
        n,
        x,
        dataType(type),
        k,
        zero,
        y,
        dataType(productType(type)),
        n,
        doubles ? COMPUTE_64F : COMPUTE_32F,
        ANY_ALGORITHM);
  }

  private static int dataType(ElementType type) {
    return switch (type) {
      case FLOAT64 -> 1;
      case FLOAT16 -> 2;
      case BFLOAT16 -> 14;
      default -> 0;
    };
  }

  @Override
  protected String remedy(ElementType type) {
    return "Use a type and a release of CUDA that this GPU supports.";
  }

  @Override
  protected void synchronize() {
    call("cudaStreamSynchronize", stream);
  }

  @Override
  protected void stop() {
    if (stream != null) {
      synchronize();
    }
  }
}
