package io.sparkcollectives.blas.ascend;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.DeviceException;
import io.sparkcollectives.blas.DeviceStream;
import io.sparkcollectives.blas.Symbols;
import io.sparkcollectives.spi.Settings;
import java.util.Arrays;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** One stream of CANN's runtime. Every call has ended when it returns. */
final class AscendStream extends DeviceStream {
  private static final int ALREADY_INITIALISED = 100002;
  private static final int NOT_READY = 1;
  private static final int PAUSES_PER_WAIT = 16;
  private static final long LONGEST_PAUSE_NANOS = 5_000_000;
  private static final int LAST_WAIT_MILLIS = 10_000;
  private static final int TO_DEVICE = 1;
  private static final int TO_HOST = 2;
  private static final byte KEEP_TYPE = 0;

  private final Symbols symbols;
  private final int address;
  private final boolean split;
  private @Nullable Pointer stream;
  private Chip chip = new Chip("Ascend");

  AscendStream(Settings settings, int address) {
    Environment.prepare(settings);
    this.address = address;
    this.symbols =
        new Symbols(
            settings,
            Environment.HOME,
            "/usr/local/Ascend/cann",
            "/usr/local/Ascend/ascend-toolkit/latest");
    symbols.openOne("libacl_rt.so", "libascendcl.so");
    symbols.openOne("libnnopbase.so");
    // Later releases split libopapi, which must not be loaded beside its parts.
    this.split = !symbols.openOne("libopapi_nn.so", "libopapi.so").equals("libopapi.so");
  }

  /** The libraries that only communication needs. */
  void loadHccl() {
    symbols.openOne("libhccl.so");
    symbols.openIfPresent("libhcomm.so");
    if (split) {
      symbols.openIfPresent("libopapi_transformer.so");
    }
  }

  boolean has(String function) {
    return symbols.has(function);
  }

  Chip chip() {
    return chip;
  }

  int address() {
    return address;
  }

  /** The device's number in its machine, which only later releases tell. */
  OptionalInt physicalId() {
    String name = "aclrtGetPhyDevIdByUserDevId";
    if (!has(name)) {
      return OptionalInt.empty();
    }
    int[] id = {0};
    call(name, address, id);
    return OptionalInt.of(id[0]);
  }

  Pointer stream() {
    return requireNonNull(stream);
  }

  void call(String name, @Nullable Object... arguments) {
    check(name, symbols.get(name).invokeInt(arguments));
  }

  /** For the functions that return what they make, or null. */
  Pointer create(String name, @Nullable Object... arguments) {
    Pointer made = symbols.get(name).invokePointer(arguments);
    if (made == null) {
      throw failure(name, "");
    }
    return made;
  }

  /** Calls a function that queues work and takes the stream last, and waits for that work. */
  void runOnStream(String name, @Nullable Object... arguments) {
    Object[] all = Arrays.copyOf(arguments, arguments.length + 1);
    all[arguments.length] = stream;
    markBusy();
    call(name, all);
    finish();
  }

  /** Releases with a function of the vendor's, at the latest when the stream closes. */
  Pointer owning(Pointer handle, String destroyer) {
    own(handle, () -> call(destroyer, handle));
    return handle;
  }

  /** For tensors that a list has taken over. */
  void disown(Pointer handle) {
    own(handle, () -> {});
  }

  private void check(String name, int code) {
    if (code != 0) {
      throw failure(name, " with code " + code);
    }
  }

  private DeviceException failure(String name, String how) {
    String text = recentMessage();
    return new DeviceException(
        name
            + " failed on Ascend device "
            + address
            + how
            + (text == null ? "." : ": " + text.strip()));
  }

  private @Nullable String recentMessage() {
    return symbols.get("aclGetRecentErrMsg").invokeString(new Object[0], false);
  }

  @Override
  protected void open() {
    // Never finalised: it cannot be initialised twice in one process.
    synchronized (AscendStream.class) {
      int code = symbols.get("aclInit").invokeInt(new Object[] {null});
      check("aclInit", code == ALREADY_INITIALISED ? 0 : code);
      recentMessage();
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
    PointerByReference made = new PointerByReference();
    call("aclrtCreateStream", made);
    stream = made.getValue();
    chip =
        new Chip(
            Objects.requireNonNullElse(
                symbols.get("aclrtGetSocName").invokeString(new Object[0], false), "Ascend"));
  }

  @Override
  protected String engine() {
    return "aclnnMatmul on " + chip;
  }

  @Override
  protected Pointer mallocOnDevice(long bytes) {
    PointerByReference made = new PointerByReference();
    call("aclrtMalloc", made, bytes, 0);
    return made.getValue();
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
    try (Operation matmul = new Operation(this)) {
      matmul.run(
          "aclnnMatmul",
          matmul.tensor(x, type, rows, k),
          matmul.tensor(weight, type, k, n),
          matmul.tensor(y, type, rows, n),
          KEEP_TYPE);
    }
  }

  @Override
  protected String remedy(ElementType type) {
    if (chip.isFirstGeneration() && type != ElementType.FLOAT16) {
      return "Use FLOAT16, the only type that an " + chip + " multiplies.";
    }
    return Environment.get(Environment.KERNELS)
        .map(folder -> "Check that " + folder + " has CANN's kernels for an " + chip + ".")
        .orElse(
            "Set spark.executorEnv.ASCEND_OPP_PATH to the folder opp in CANN's home, and ASCEND_HOME_PATH and ASCEND_AICPU_PATH to that home.");
  }

  /**
   * Polls, because work that waits for a lost peer would hold the device for long, and CANN logs
   * each timed wait that expires as a fault.
   */
  @Override
  protected void synchronize() {
    long since = System.nanoTime();
    while (isPending()) {
      if (isAbandoned()) {
        throw new DeviceException("The device has been closed.");
      }
      LockSupport.parkNanos(
          Math.min((System.nanoTime() - since) / PAUSES_PER_WAIT, LONGEST_PAUSE_NANOS));
    }
    // This returns at once, with the errors of the work.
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
      call(
          isIdle() || !has("aclrtDestroyStreamForce")
              ? "aclrtDestroyStream"
              : "aclrtDestroyStreamForce",
          stream);
    }
  }
}
