package io.sparkcollectives.mc2.internal.tiles;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.ForeignBuffer;
import io.sparkcollectives.blas.Fusion;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.blas.select.Devices;
import io.sparkcollectives.mc2.internal.arguments.Mc2Settings;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Rank.SharedMemory;
import io.sparkcollectives.spi.Tensors;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What one operator holds on its rank: a device, and buffers that it reuses from run to run. */
public final class Workspace implements AutoCloseable {
  /** With fewer tiles, the first matmul and the last transfer would overlap too little. */
  private static final int TILES_WANTED = 8;

  private static final int ROW_UNIT = 32;

  /** A tile with fewer rows spends much of its time on reading the weight. */
  private static final int MIN_ROWS = 64;

  static final int MAX_ROWS = 256;
  private static final int ROWS_ALONE = 1024;

  private static final int MAX_ELEMENTS = 1 << 23;

  public final Rank rank;
  public final ElementType type;
  public final ElementType accumulator;
  private final Device device;
  private final Lifetime lifetime;
  private final Runnable cancelCleanUp;
  private final Map<Key, Device.Buffer> buffers = new HashMap<>();
  private @Nullable Fusion fusion;
  private boolean closed;

  private record Key(String role, int slot) {}

  public Workspace(Communicator comm, ElementType type) {
    this(Rank.of(comm), type, Devices.open(comm, type), Lifetime.RANK);
  }

  /** RANK owns its device until the rank ends, SHARED until closed, and BRANCH borrows one. */
  private enum Lifetime {
    RANK,
    SHARED,
    BRANCH
  }

  private Workspace(Rank rank, ElementType type, Device device, Lifetime lifetime) {
    this.rank = rank;
    this.type = type;
    this.accumulator = Device.accumulatorOf(type);
    this.device = device;
    this.lifetime = lifetime;
    this.cancelCleanUp = lifetime == Lifetime.SHARED ? () -> {} : rank.atEnd(this::close);
  }

  /** A workspace that outlives the task, to hold weights for other tasks. */
  static Workspace shared(Rank task, ElementType type) {
    return new Workspace(task, type, Devices.openAlone(task, type), Lifetime.SHARED);
  }

  /** A workspace on the same device, with buffers of the task's own. */
  Workspace branch(Rank task) {
    return new Workspace(task, type, device, Lifetime.BRANCH);
  }

  public Device device() {
    return device;
  }

  public String engine() {
    return fusion == null ? device.engine() : fusion.engine();
  }

  /** Returns whether the device takes over the whole operator. All ranks get the same answer. */
  public boolean offer(OperatorSpec operator) {
    fusion = orClose(() -> device.fuse(operator)).orElse(null);
    return isTakenOver();
  }

  public boolean isTakenOver() {
    return fusion != null;
  }

  /** The rows per tile. It depends only on values that all ranks share, so they cut alike. */
  public int tileRows(long allRows, int width, boolean alone) {
    int forced = rank.settings().get(Mc2Settings.TILE_ROWS);
    long rounded = (allRows / TILES_WANTED + ROW_UNIT - 1) / ROW_UNIT * ROW_UNIT;
    // With nothing to overlap, few tiles are best: each one reads the whole weight.
    int rows = alone ? ROWS_ALONE : (int) Math.max(MIN_ROWS, Math.min(MAX_ROWS, rounded));
    return forced > 0 ? forced : Math.max(1, Math.min(rows, MAX_ELEMENTS / Math.max(1, width)));
  }

  /**
   * The rows for the next tile, with {@code left} rows to go. Nothing overlaps the first matmul or
   * the last transfers, so tiles are small at both ends. They shrink slowly enough for a busy link
   * to catch up.
   */
  public int taperedRows(long allRows, long left, int width, boolean alone) {
    long tapered = Math.min((allRows - left) / 2, left / 5) / ROW_UNIT * ROW_UNIT;
    // A 16-bit matmul does twice the rows in the same time.
    long maxRows = alone ? left : Math.max(type.bytes() == 2 ? 2 * MIN_ROWS : MIN_ROWS, tapered);
    return (int) Math.min(tileRows(allRows, width, alone), maxRows);
  }

  public PreparedLayer prepare(Affine given) {
    return new PreparedLayer(given.k(), given.n(), prepare(given.weight()), widened(given.bias()));
  }

  public @Nullable Span widened(@Nullable Tensor bias) {
    return bias == null ? null : Span.of(bias).copyAs(accumulator);
  }

  /** Prepares a weight. A rank's band of a small weight may be empty, and its product is zero. */
  public Device.MatMul prepare(Tensor weight) {
    int n = weight.shape()[1];
    if (weight.size() == 0) {
      return (x, rows, y, at) ->
          Span.allocate(accumulator, rows * n).copyTo(0, y.span(), at, rows * n);
    }
    return traced(orClose(() -> device.prepare(weight, MAX_ROWS)));
  }

  Device.MatMul traced(Device.MatMul product) {
    return new Device.MatMul() {
      @Override
      public void run(Device.Buffer x, int rows, Device.Buffer y, int at) {
        long since = System.nanoTime();
        if (rows > 0) {
          product.run(x, rows, y, at);
        }
        rank.trace("matmul", "matmul", since);
      }

      @Override
      public void close() {
        product.close();
      }
    };
  }

  public Device.Buffer input(int slot, int rows, int width) {
    return input("input", slot, rows, width);
  }

  public Device.Buffer input(String role, int slot, int rows, int width) {
    return buffer(shortLived(role, slot), device.inputType(), rows, width);
  }

  /** The values as a matmul's input: where they lie if the device can, and else in the slot. */
  public Device.Buffer input(int slot, Span values) {
    return inPlace(values, device.inputType())
        .orElseGet(
            () -> {
              Device.Buffer copy = input(slot, 1, values.count());
              values.copyTo(copy.span());
              return copy;
            });
  }

  /** A buffer for a product that ends in {@code y}: y itself if the device can write there. */
  public Device.Buffer product(int slot, Span y) {
    return inPlace(y, accumulator).orElseGet(() -> product(slot, 1, y.count()));
  }

  private Optional<Device.Buffer> inPlace(Span memory, ElementType needed) {
    boolean fits =
        device.kind() == Device.Hardware.NATIVE
            && memory.type() == needed
            && memory.storage().buffer().isDirect();
    return fits ? Optional.of(new ForeignBuffer(memory, () -> {})) : Optional.empty();
  }

  /** A buffer for a product that is consumed by the stage right after its matmul. */
  Device.Buffer briefProduct(int slot, int rows, int width) {
    return buffer(shortLived("brief product", slot), accumulator, rows, width);
  }

  /** If matmuls are synchronous, one short-lived buffer serves all slots. */
  private Key shortLived(String role, int slot) {
    return new Key(role, device.lag() == 0 ? 0 : slot);
  }

  public Device.Buffer product(int slot, int rows, int width) {
    return buffer(new Key("product", slot), accumulator, rows, width);
  }

  /** Waits for the slot's product, and adds the layer's bias. */
  public Tensor finishProduct(int slot, int rows, PreparedLayer layer) {
    Tensor product = view(product(slot, rows, layer.n()), rows, layer.n());
    addToEachRow(product, layer.bias());
    return product;
  }

  /** Starts to multiply the input's rows by the layer, into the slot's product. */
  public void multiply(Device.Buffer input, int rows, PreparedLayer layer, int slot) {
    layer.product().run(input, rows, product(slot, rows, layer.n()), 0);
  }

  /** The slot's scratch buffer of that role, as a matmul's input. It is copied only to widen it. */
  Device.Buffer asInput(String role, int slot, int rows, int width) {
    Device.Buffer given = buffer(new Key(role, slot), type, rows, width);
    if (type == device.inputType()) {
      return given;
    }
    Device.Buffer input = input(slot, rows, width);
    given.span().copyTo(0, input.span(), 0, rows * width);
    return input;
  }

  public Tensor scratch(String role, int slot, ElementType elements, int rows, int width) {
    return view(buffer(new Key(role, slot), elements, rows, width), rows, width);
  }

  public static Tensor view(Device.Buffer buffer, int rows, int width) {
    return buffer.span().slice(0, rows * width).asTensor(rows, width);
  }

  private Device.Buffer buffer(Key key, ElementType elements, int rows, int width) {
    int count = Math.multiplyExact(rows, width);
    Device.Buffer buffer = buffers.get(key);
    if (buffer == null || buffer.span().count() < count) {
      Device.Buffer larger = allocate(elements, count);
      buffers.put(key, larger);
      if (buffer != null) {
        buffer.close();
      }
      return larger;
    }
    return buffer;
  }

  private Device.Buffer allocate(ElementType elements, int count) {
    Optional<SharedMemory> shared =
        device.kind() == Device.Hardware.NATIVE ? rank.share(elements, count) : Optional.empty();
    return shared
        .<Device.Buffer>map(memory -> new ForeignBuffer(memory.span(), memory::close))
        .orElseGet(() -> device.allocate(elements, count));
  }

  public static void addToEachRow(Tensor rows, @Nullable Span bias) {
    Span all = Span.of(rows);
    for (int at = 0; bias != null && at < all.count(); at += bias.count()) {
      Tensors.add(all.slice(at, bias.count()), bias);
    }
  }

  /** Runs the tile loop under the lock, so that another thread's close cannot free its memory. */
  public synchronized <T> void run(List<T> tiles, List<TileLoop.Stage<T>> stages) {
    checkOpen();
    TileLoop.run(rank, tiles, stages, device.lag());
  }

  /** A batch holds about 32 MiB of products. Larger ones would spare little more waiting. */
  synchronized <T> void runInBatches(
      List<T> tiles, long elements, List<TileLoop.Stage<T>> stages, Runnable beforeSending) {
    checkOpen();
    long batches = Math.max(1, (elements + MAX_ELEMENTS - 1) / MAX_ELEMENTS);
    int batchSize = (int) Math.max(4, Math.min(32, (tiles.size() + batches - 1) / batches));
    try {
      TileLoop.runInBatches(rank, tiles, stages, batchSize, beforeSending);
    } catch (RuntimeException | Error e) {
      throw rank.fail(e); // The peers cannot go on without this rank.
    }
  }

  public synchronized void runWhole(List<Tensor> xs, List<? extends @Nullable Tensor> outputs) {
    checkOpen();
    rank.orFailGang(Executors.callable(() -> requireNonNull(fusion).run(xs, outputs)));
  }

  synchronized void checkOpen() {
    if (closed) {
      throw new IllegalStateException("The operator has been closed.");
    }
  }

  /** Runs a part of an operator's set-up, and frees everything if that fails. */
  private <R> R orClose(Supplier<R> setUp) {
    try {
      return setUp.get();
    } catch (RuntimeException | Error e) {
      close();
      throw e;
    }
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      cancelCleanUp.run();
      if (lifetime == Lifetime.BRANCH) {
        buffers.values().forEach(Device.Buffer::close);
      } else {
        buffers.values().stream()
            .filter(ForeignBuffer.class::isInstance)
            .forEach(Device.Buffer::close);
        device.close();
      }
    }
  }
}
