package io.sparkcollectives.blas.accelerator;

import static java.util.Objects.requireNonNull;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One stream of an accelerator, with the memory and handles that were made through it. Only its
 * {@link DeviceThread} calls it. Closing it frees them in reverse order.
 */
public abstract class DeviceStream {
  private static final Logger LOG = LoggerFactory.getLogger(DeviceStream.class);
  private static final int STAGING_ELEMENTS = 1 << 21;
  private static final int TRIAL_SIDE = 16;

  /** How to free each resource, in the order in which they were made. */
  private final Map<Object, Runnable> owned = new LinkedHashMap<>();

  private final Map<String, DeviceAllocation> scratch = new HashMap<>();
  private long deviceBytes;
  private @Nullable Pointer staging;

  /** False while queued work may still use memory, as it may after a failure. */
  private boolean idle = true;

  /** Set once nobody waits for this stream's work any more. */
  volatile boolean abandoned;

  private record DeviceAllocation(Pointer memory, long bytes) {}

  /** Binds the calling thread to the device and creates the stream. */
  protected abstract void open();

  /** Calls a function of the vendor's, and throws DeviceException if its status is an error. */
  protected abstract void call(String function, @Nullable Object... arguments);

  /** Calls a function that returns a new pointer through its first argument. */
  protected final Pointer create(String function, Object... rest) {
    PointerByReference created = new PointerByReference();
    call(function, Stream.concat(Stream.of(created), Stream.of(rest)).toArray());
    return created.getValue();
  }

  /** Names the library and the chip, for {@link Accelerator#engine}. */
  protected abstract String engine();

  protected abstract Pointer mallocOnDevice(long bytes);

  protected abstract void freeOnDevice(Pointer memory);

  protected Pointer mallocOnHost(long bytes) {
    long address = Native.malloc(bytes);
    if (address == 0) {
      throw new DeviceException("The host has no memory for a buffer of " + bytes + " bytes.");
    }
    return new Pointer(address);
  }

  protected void freeOnHost(Pointer memory) {
    Native.free(Pointer.nativeValue(memory));
  }

  /** Copies after the work that is already queued. The copy may itself only be queued. */
  protected abstract void copy(Pointer from, Pointer to, long bytes, boolean toDevice);

  /** The type of the y that {@link #multiply} writes. */
  protected abstract ElementType productType(ElementType type);

  /** Computes or queues {@code y = x · weight}, all row-major. */
  protected abstract void multiply(
      ElementType type, Pointer x, Pointer weight, Pointer y, int rows, int k, int n);

  /** Advice for the user when the trial product fails. */
  protected abstract String remedy(ElementType type);

  protected abstract void synchronize();

  /** Ends the queued work, or waits for it, before memory is freed. */
  protected abstract void stop();

  /** Registers how to free a resource, at the latest when the stream closes. */
  protected final void own(Object resource, Runnable release) {
    owned.put(resource, release);
  }

  /** Frees a resource now, or at the close if queued work may still use it. */
  public final void release(Object resource) {
    if (idle) {
      requireNonNull(owned.remove(resource)).run();
    }
  }

  protected final boolean isIdle() {
    return idle;
  }

  protected final void markBusy() {
    idle = false;
  }

  /** Waits for the queued work. */
  public final void finish() {
    synchronize();
    idle = true;
  }

  /** Throws if nobody waits for this stream's work any more. */
  protected final void checkNotAbandoned() {
    if (abandoned) {
      throw new DeviceException("The device has been closed.");
    }
  }

  public final Pointer allocate(long bytes) {
    Pointer memory;
    try {
      memory = mallocOnDevice(Math.max(1, bytes));
    } catch (DeviceException e) {
      String message =
          String.format(
              Locale.ROOT,
              "Cannot allocate %,d bytes on the device, beside the %,d that this operator holds there. %s",
              bytes,
              deviceBytes,
              e.getMessage());
      throw new DeviceException(message, e);
    }
    deviceBytes += bytes;
    own(
        memory,
        () -> {
          deviceBytes -= bytes;
          freeOnDevice(memory);
        });
    return memory;
  }

  final Pointer allocateOnHost(long bytes) {
    Pointer memory = mallocOnHost(Math.max(1, bytes));
    own(memory, () -> freeOnHost(memory));
    return memory;
  }

  /** Device memory that is reused from call to call. */
  final Pointer scratch(String role, long bytes) {
    DeviceAllocation block = scratch.get(role);
    if (block != null && block.bytes() < bytes) {
      release(block.memory());
      scratch.remove(role);
    }
    return scratch
        .computeIfAbsent(role, unused -> new DeviceAllocation(allocate(bytes), bytes))
        .memory();
  }

  static Span view(Pointer host, ElementType type, int count) {
    return Span.view(type, host.getByteBuffer(0, Math.max(1L, count) * type.bytes()))
        .slice(0, count);
  }

  /** Copies tensors of one size end to end into new device memory, converted to {@code type}. */
  public final Pointer upload(List<Tensor> tensors, ElementType type) {
    long bytesEach = tensors.get(0).size() * type.bytes();
    Pointer memory = allocate(bytesEach * tensors.size());
    for (int i = 0; i < tensors.size(); i++) {
      write(Span.of(tensors.get(i)), type, memory.share(i * bytesEach));
    }
    return memory;
  }

  private void write(Span values, ElementType type, Pointer device) {
    for (int done = 0, count; done < values.count(); done += count) {
      count = Math.min(STAGING_ELEMENTS, values.count() - done);
      values.copyTo(done, view(staging(), type, count), 0, count);
      markBusy();
      copy(staging(), device.share((long) done * type.bytes()), (long) count * type.bytes(), true);
      finish();
    }
  }

  /** Fills {@code values} from device memory that holds elements of {@code type}. */
  public final void download(Pointer device, ElementType type, Span values) {
    for (int done = 0, count; done < values.count(); done += count) {
      count = Math.min(STAGING_ELEMENTS, values.count() - done);
      markBusy();
      copy(device.share((long) done * type.bytes()), staging(), (long) count * type.bytes(), false);
      finish();
      view(staging(), type, count).copyTo(0, values, done, count);
    }
  }

  /** Runs a tiny product. A device may open and yet lack the kernels or the type. */
  final void tryProduct(ElementType type) {
    int count = TRIAL_SIDE * TRIAL_SIDE;
    ElementType product = productType(type);
    Pointer x = upload(List.of(Tensor.zeros(type, count)), type);
    Pointer y = allocate((long) count * product.bytes());

    try {
      markBusy();
      multiply(type, x, x, y, TRIAL_SIDE, TRIAL_SIDE, TRIAL_SIDE);
      finish();
    } catch (DeviceException e) {
      throw new DeviceException(
          "a trial product in " + type + " failed. " + remedy(type) + " " + e.getMessage(), e);
    }
    release(x);
    release(y);
  }

  private Pointer staging() {
    if (staging == null) {
      staging = allocateOnHost((long) STAGING_ELEMENTS * Long.BYTES);
    }
    return staging;
  }

  /** Frees everything. An error is only logged, so that it hides no earlier failure. */
  final void close() {
    List<Runnable> steps = new ArrayList<>(owned.values());
    steps.add(this::stop);
    for (int i = steps.size() - 1; i >= 0; i--) {
      try {
        steps.get(i).run();
      } catch (RuntimeException e) {
        LOG.warn("Cannot free a resource of the device: {}", e.getMessage());
      }
    }
  }
}
