package io.sparkcollectives.blas;

import static java.util.Objects.requireNonNull;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One thread's use of an accelerator: one stream, and memory. Only that thread calls it. Closing it
 * frees all that it has made, in reverse order.
 */
public abstract class DeviceStream {
  private static final Logger LOG = LoggerFactory.getLogger(DeviceStream.class);
  private static final int STAGING_ELEMENTS = 1 << 21;
  private static final int TRIAL_SIDE = 16;

  private final Map<Object, Runnable> owned = new LinkedHashMap<>();
  private final Map<String, Block> scratch = new HashMap<>();
  private long deviceBytes;
  private @Nullable Pointer staging;

  /** False while queued work may still use memory, as it may after a failure. */
  private boolean idle = true;

  private volatile boolean abandoned;

  private record Block(Pointer memory, long bytes) {}

  /** Binds the thread to the device and makes the stream. What it makes it must {@link #own}. */
  protected abstract void open();

  /** For people: the device, and what multiplies. */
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

  /** Follows the work queued before, and may itself only be queued. */
  protected abstract void copy(Pointer from, Pointer to, long bytes, boolean toDevice);

  /** What {@link #multiply} writes. */
  protected abstract ElementType productType(ElementType type);

  /** {@code y = x · weight}, all row-major. It may only be queued. */
  protected abstract void multiply(
      ElementType type, Pointer x, Pointer weight, Pointer y, int rows, int k, int n);

  /** What the user can do when the trial product fails. */
  protected abstract String remedy(ElementType type);

  protected abstract void synchronize();

  /** Ends the queued work, or waits for it, before memory is freed. */
  protected abstract void stop();

  protected final void own(Object resource, Runnable release) {
    owned.put(resource, release);
  }

  /** Frees now, or at the close if queued work may still use it. */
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

  public final void finish() {
    synchronize();
    idle = true;
  }

  /** Whether nobody waits for this stream's work any more. */
  protected final boolean isAbandoned() {
    return abandoned;
  }

  final void abandon() {
    abandoned = true;
  }

  public final Pointer allocate(long bytes) {
    Pointer memory;
    try {
      memory = mallocOnDevice(Math.max(1, bytes));
    } catch (DeviceException e) {
      throw new DeviceException(
          String.format(
              Locale.ROOT,
              "Cannot allocate %,d bytes on the device, beside the %,d that this operator holds there. %s",
              bytes,
              deviceBytes,
              e.getMessage()),
          e);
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
    Block block = scratch.get(role);
    if (block == null || block.bytes() < bytes) {
      if (block != null) {
        scratch.remove(role);
        release(block.memory());
      }
      block = new Block(allocate(bytes), bytes);
      scratch.put(role, block);
    }
    return block.memory();
  }

  static Span view(Pointer host, ElementType type, int count) {
    return Span.view(type, host.getByteBuffer(0, Math.max(1L, count) * type.bytes()))
        .slice(0, count);
  }

  /** Copies values from anywhere to the device, where they have the given type. */
  public final void put(Span values, ElementType type, Pointer device) {
    for (int done = 0, count; done < values.count(); done += count) {
      count = Math.min(STAGING_ELEMENTS, values.count() - done);
      values.copyTo(done, view(staging(), type, count), 0, count);
      markBusy();
      copy(staging(), device.share((long) done * type.bytes()), (long) count * type.bytes(), true);
      finish();
    }
  }

  /** The reverse of {@link #put}. */
  public final void get(Pointer device, ElementType type, Span values) {
    for (int done = 0, count; done < values.count(); done += count) {
      count = Math.min(STAGING_ELEMENTS, values.count() - done);
      markBusy();
      copy(device.share((long) done * type.bytes()), staging(), (long) count * type.bytes(), false);
      finish();
      view(staging(), type, count).copyTo(0, values, done, count);
    }
  }

  /** A device may open and yet lack the kernels or the type, which only a product shows. */
  final void tryProduct(ElementType type) {
    int count = TRIAL_SIDE * TRIAL_SIDE;
    ElementType product = productType(type);
    Pointer x = allocate((long) count * type.bytes());
    Pointer y = allocate((long) count * product.bytes());
    put(Span.allocate(type, count), type, x);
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

  /** Goes on after an error, which is logged: an earlier failure matters more. */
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
