package io.sparkcollectives.blas.ascend;

import static io.sparkcollectives.internal.util.Checks.require;

import com.sun.jna.Pointer;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.accelerator.DeviceException;
import io.sparkcollectives.blas.accelerator.DeviceStream;
import io.sparkcollectives.blas.accelerator.VendorLibraries;
import io.sparkcollectives.spi.Settings;
import java.util.Arrays;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** One stream of CANN's runtime. Its copies and products have ended when their calls return. */
final class AscendStream extends DeviceStream {
  private static final int ALREADY_INITIALISED = 100002;
  private static final int NOT_READY = 1;
  private static final int PAUSES_PER_WAIT = 16;
  private static final long LONGEST_PAUSE_NANOS = 5_000_000;
  private static final int LAST_WAIT_MILLIS = 10_000;
  private static final int TO_DEVICE = 1;
  private static final int TO_HOST = 2;
  private static final byte KEEP_TYPE = 0;
  private static final String[] USUAL_HOMES = {
    "/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"
  };

  private final VendorLibraries libraries;
  private final int address;
  private final boolean splitOpApi;
  private @Nullable Pointer stream;
  private AscendChip chip = new AscendChip("Ascend");

  AscendStream(Settings settings, int address) {
    CannEnvironment.prepare(settings);
    this.address = address;
    this.libraries = new VendorLibraries(settings, CannEnvironment.HOME, USUAL_HOMES);
    libraries.openOne("libacl_rt.so", "libascendcl.so");
    libraries.openOne("libnnopbase.so");
    // Later releases split libopapi, which must not be loaded beside its parts.
    this.splitOpApi = !libraries.openOne("libopapi_nn.so", "libopapi.so").equals("libopapi.so");
  }

  /** Opens the libraries that only collectives and fused operators need. */
  void loadHccl() {
    libraries.openOne("libhccl.so");
    libraries.openIfPresent("libhcomm.so");
    if (splitOpApi) {
      libraries.openIfPresent("libopapi_transformer.so");
    }
  }

  boolean has(String function) {
    return libraries.has(function);
  }

  AscendChip chip() {
    return chip;
  }

  int address() {
    return address;
  }

  /** The device's number in its machine. Empty on older releases of CANN, which do not tell it. */
  OptionalInt physicalId() {
    String name = "aclrtGetPhyDevIdByUserDevId";
    if (!has(name)) {
      return OptionalInt.empty();
    }
    int[] id = {0};
    call(name, address, id);
    return OptionalInt.of(id[0]);
  }

  @Override
  protected void call(String name, @Nullable Object... arguments) {
    check(name, libraries.status(name, arguments));
  }

  /** Calls a function that returns a new descriptor, or null on failure. */
  Pointer newDescriptor(String name, @Nullable Object... arguments) {
    Pointer descriptor = libraries.get(name).invokePointer(arguments);
    if (descriptor == null) {
      throw failure(name, "");
    }
    return descriptor;
  }

  /** Calls a function that queues work and takes the stream last, and waits for that work. */
  void runOnStream(String name, @Nullable Object... arguments) {
    Object[] all = Arrays.copyOf(arguments, arguments.length + 1);
    all[arguments.length] = stream;
    markBusy();
    call(name, all);
    finish();
  }

  /** Registers the function that destroys a handle, and gives the handle. */
  Pointer owning(Pointer handle, String destroyer) {
    own(handle, () -> call(destroyer, handle));
    return handle;
  }

  /** Leaves the destruction of a tensor to the tensor list that now contains it. */
  void disown(Pointer handle) {
    own(handle, () -> {});
  }

  private void check(String name, int code) {
    if (code != 0) {
      throw failure(name, " with code " + code);
    }
  }

  private DeviceException failure(String name, String how) {
    String text = libraries.text("aclGetRecentErrMsg");
    String reason = text == null ? "." : ": " + text.strip();
    return new DeviceException(name + " failed on Ascend device " + address + how + reason);
  }

  @Override
  protected void open() {
    // CANN is never finalised, because a process cannot initialise it again.
    synchronized (AscendStream.class) {
      int code = libraries.status("aclInit", (Object) null);
      check("aclInit", code == ALREADY_INITIALISED ? 0 : code);
      // Reading the last message clears it, so that no later error quotes it.
      libraries.text("aclGetRecentErrMsg");
    }
    int[] count = {0};
    call("aclrtGetDeviceCount", count);
    require(
        address < count[0],
        "its address is %d, but the process sees %d Ascend devices; expected an index from 0, not a physical id.",
        address,
        count[0]);
    call("aclrtSetDevice", address);
    own(this, () -> call("aclrtResetDevice", address));
    stream = create("aclrtCreateStream");
    chip = new AscendChip(Objects.requireNonNullElse(libraries.text("aclrtGetSocName"), "Ascend"));
  }

  @Override
  protected String engine() {
    return "aclnnMatmul on " + chip;
  }

  @Override
  protected Pointer mallocOnDevice(long bytes) {
    return create("aclrtMalloc", bytes, 0);
  }

  @Override
  protected void freeOnDevice(Pointer memory) {
    call("aclrtFree", memory);
  }

  @Override
  protected void copy(Pointer from, Pointer to, long bytes, boolean toDevice) {
    call("aclrtMemcpy", to, bytes, from, bytes, toDevice ? TO_DEVICE : TO_HOST);
  }

  @Override
  protected ElementType productType(ElementType type) {
    return type;
  }

  @Override
  protected void multiply(
      ElementType type, Pointer x, Pointer weight, Pointer y, int rows, int k, int n) {
    try (CannCall matmul = new CannCall(this)) {
      Pointer left = matmul.tensor(x, type, rows, k);
      Pointer right = matmul.tensor(weight, type, k, n);
      matmul.run("aclnnMatmul", left, right, matmul.tensor(y, type, rows, n), KEEP_TYPE);
    }
  }

  @Override
  protected String remedy(ElementType type) {
    if (chip.isFirstGeneration() && type != ElementType.FLOAT16) {
      return "Use FLOAT16, the only type that an " + chip + " multiplies.";
    }
    return CannEnvironment.get(CannEnvironment.KERNELS)
        .map(folder -> "Check that " + folder + " has CANN's kernels for an " + chip + ".")
        .orElse(
            "Set spark.executorEnv.ASCEND_OPP_PATH to the folder opp in CANN's home, and ASCEND_HOME_PATH and ASCEND_AICPU_PATH to that home.");
  }

  /**
   * Polls the stream. An untimed wait for a lost peer would hold the device for long, and CANN logs
   * each timed wait that expires as a fault.
   */
  @Override
  protected void synchronize() {
    long since = System.nanoTime();
    while (isPending()) {
      checkNotAbandoned();
      LockSupport.parkNanos(
          Math.min((System.nanoTime() - since) / PAUSES_PER_WAIT, LONGEST_PAUSE_NANOS));
    }
    // The work has ended, so this call only fetches its errors.
    call("aclrtSynchronizeStreamWithTimeout", stream, LAST_WAIT_MILLIS);
  }

  private boolean isPending() {
    int[] status = {0};
    call("aclrtStreamQuery", stream, status);
    return status[0] == NOT_READY;
  }

  @Override
  protected void stop() {
    if (stream != null) {
      boolean force = !isIdle() && has("aclrtDestroyStreamForce");
      call(force ? "aclrtDestroyStreamForce" : "aclrtDestroyStream", stream);
    }
  }
}
