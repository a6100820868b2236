package io.sparkcollectives.blas.accelerator;

import static io.sparkcollectives.internal.util.Checks.require;

import com.sun.jna.Pointer;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.spi.Rank;
import java.nio.Buffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * A GPU or NPU. Weights stay in its memory, and buffers are on the host. A matmul returns at once:
 * the next stream in turn copies x in, multiplies, and copies the product out.
 */
public class Accelerator<D extends DeviceStream> implements Device {

  /** The first stream's thread. It owns the weights and the buffers. */
  protected final DeviceThread<D> owner;

  protected final ElementType type;
  private final List<DeviceThread<D>> threads = new ArrayList<>();
  private final String engine;
  private final AtomicInteger turn = new AtomicInteger();

  public Accelerator(Rank rank, ElementType type, int streams, Supplier<D> newStream) {
    this.type = type;
    this.owner = DeviceThread.start(rank, newStream.get());
    owner.closeOnFailure(() -> owner.run(stream -> stream.tryProduct(type)));
    threads.add(owner);
    while (threads.size() < streams) {
      threads.add(owner.startHelper(newStream.get()));
    }
    this.engine = owner.call(DeviceStream::engine);
  }

  @Override
  public final Hardware kind() {
    return Hardware.ACCELERATOR;
  }

  @Override
  public String engine() {
    return engine;
  }

  @Override
  public final ElementType inputType() {
    return type;
  }

  @Override
  public final int lag() {
    return Math.max(1, threads.size() - 1);
  }

  @Override
  public final Buffer allocate(ElementType elements, int count) {
    long bytes = (long) count * elements.bytes();
    require(
        bytes <= Integer.MAX_VALUE,
        "A tile of %d %s values is too large; the limit is 2 GiB.",
        count,
        elements);
    Pointer memory = owner.call(stream -> stream.allocateOnHost(bytes));
    memory.clear(bytes);
    return new HostBuffer(memory, DeviceStream.view(memory, elements, count));
  }

  @Override
  public final MatMul prepare(Tensor weight, int typicalRows) {
    Pointer memory = owner.call(stream -> stream.upload(List.of(weight), type));
    return new ResidentWeight(memory, weight.shape()[0], weight.shape()[1]);
  }

  @Override
  public void close() {
    owner.close();
  }

  private final class HostBuffer implements Buffer {
    private final Pointer memory;
    private final Span span;
    private final Queue<CompletableFuture<?>> pendingMatMuls = new ArrayDeque<>();

    HostBuffer(Pointer memory, Span span) {
      this.memory = memory;
      this.span = span;
    }

    @Override
    public Span span() {
      while (!pendingMatMuls.isEmpty()) {
        owner.await(pendingMatMuls.element());
        pendingMatMuls.remove();
      }
      return span;
    }

    /**
     * Does not wait, because the caller's task may have been killed. After a failed matmul a stream
     * may still touch the memory, so it then stays until the device is closed.
     */
    @Override
    public void close() {
      var all = CompletableFuture.allOf(pendingMatMuls.toArray(CompletableFuture<?>[]::new));
      var unused = all.thenCompose(done -> owner.enqueue(stream -> stream.release(memory)));
    }
  }

  private final class ResidentWeight implements MatMul {
    private final Pointer weight;
    private final int k;
    private final int n;

    ResidentWeight(Pointer weight, int k, int n) {
      this.weight = weight;
      this.k = k;
      this.n = n;
    }

    @Override
    @SuppressWarnings("unchecked")
    public void run(Buffer x, int rows, Buffer y, int yOffset) {
      HostBuffer in = (HostBuffer) x;
      HostBuffer out = (HostBuffer) y;
      DeviceThread<D> next = threads.get(Math.floorMod(turn.incrementAndGet(), threads.size()));
      CompletableFuture<?> work = next.enqueue(stream -> multiply(stream, in, rows, out, yOffset));
      in.pendingMatMuls.add(work);
      out.pendingMatMuls.add(work);
    }

    private void multiply(D stream, HostBuffer x, int rows, HostBuffer y, int yOffset) {
      ElementType product = stream.productType(type);
      long xBytes = (long) rows * k * type.bytes();
      long yBytes = (long) rows * n * product.bytes();
      Pointer in = stream.scratch("x", xBytes);
      Pointer out = stream.scratch("y", yBytes);
      stream.markBusy();
      stream.copy(x.memory, in, xBytes, true);
      stream.multiply(type, in, weight, out, rows, k, n);
      if (product == y.span.type()) {
        stream.copy(out, y.memory.share((long) yOffset * product.bytes()), yBytes, false);
        stream.finish();
      } else {
        stream.download(out, product, y.span.slice(yOffset, rows * n));
      }
    }

    /** The caller must have read all products of this weight. */
    @Override
    public void close() {
      owner.run(stream -> stream.release(weight));
    }
  }
}
