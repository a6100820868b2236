package io.sparkcollectives.mc2.internal.tiles;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.Fusion;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.blas.SharedBuffer;
import io.sparkcollectives.blas.select.Devices;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.SharedMemory;
import io.sparkcollectives.spi.Tensors;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What one operator holds on its rank: a device, and buffers that it reuses from run to run. */
final class Workspace implements AutoCloseable {
  /** Fewer tiles would leave much of the first matmul and the last transfer uncovered. */
  private static final int TILES_WANTED = 8;

  private static final int FEWEST_ROWS = 32;
  static final int MOST_ROWS = 256;
  private static final int ROWS_ALONE = 1024;
  private static final int END_ROWS = 64;
  private static final int MOST_ELEMENTS = 1 << 23;

  final Rank rank;
  final ElementType type;
  final ElementType accumulator;
  private final Device device;
  private final Life life;
  private final Runnable withdraw;
  private final Map<Key, Device.Buffer> buffers = new HashMap<>();
  private @Nullable Fusion fusion;
  private boolean closed;

  private record Key(String role, int slot) {}

  Workspace(Communicator comm, ElementType type) {
    this(Rank.of(comm), type, Devices.open(comm, type), Life.RANK);
  }

  /** How long it lives, and whether its device ends with it. */
  private enum Life {
    RANK,
    SHARED,
    BRANCH
  }

  private Workspace(Rank rank, ElementType type, Device device, Life life) {
    this.rank = rank;
    this.type = type;
    this.accumulator = Device.accumulatorOf(type);
    this.device = device;
    this.life = life;
    this.withdraw = life == Life.SHARED ? () -> {} : rank.atEnd(this::close);
  }

  /** One that outlives the task, to hold weights for others. */
  static Workspace shared(Rank task, ElementType type) {
    return new Workspace(task, type, Devices.openAlone(task, type), Life.SHARED);
  }

  /** Buffers of a task's own on this device. */
  Workspace branch(Rank task) {
    return new Workspace(task, type, device, Life.BRANCH);
  }

  Device device() {
    return device;
  }

  String engine() {
    return fusion == null ? device.engine() : fusion.engine();
  }

  /** Whether the device takes over the whole operator. All ranks get the same answer. */
  boolean offer(OperatorSpec operator) {
    fusion = orClose(() -> device.fuse(operator)).orElse(null);
    return isTakenOver();
  }

  boolean isTakenOver() {
    return fusion != null;
  }

  /** Rows for each tile. It depends only on what all ranks share, so they cut alike. */
  int tileRows(long allRows, int width, boolean alone) {
    int forced = rank.settings().get(Mc2Settings.TILE_ROWS);
    long rounded = (allRows / TILES_WANTED + FEWEST_ROWS - 1) / FEWEST_ROWS * FEWEST_ROWS;
    // With nothing to overlap, few tiles are best: each one reads the whole weight.
    int rows = alone ? ROWS_ALONE : (int) Math.max(FEWEST_ROWS, Math.min(MOST_ROWS, rounded));
    return forced > 0 ? forced : Math.max(1, Math.min(rows, MOST_ELEMENTS / Math.max(1, width)));
  }

  /**
   * The same with {@code left} rows to go. Nothing hides the first matmul or the last transfers, so
   * tiles are small at both ends. They shrink slowly enough for a busy link to catch up.
   */
  int taperedRows(long allRows, long left, int width, boolean alone) {
    long tapered = Math.min((allRows - left) / 2, left / 5) / FEWEST_ROWS * FEWEST_ROWS;
    long most = alone ? left : Math.max(END_ROWS, tapered);
    return (int) Math.min(tileRows(allRows, width, alone), most);
  }

  Layer prepare(Affine given) {
    return new Layer(given.k(), given.n(), prepare(given.weight()), widened(given.bias()));
  }

  @Nullable Span widened(@Nullable Tensor bias) {
    return bias == null ? null : Span.of(bias).copyAs(accumulator);
  }

  /** A rank's share of a small weight may be empty, and then its product is zero. */
  Device.MatMul prepare(Tensor weight) {
    int n = weight.shape()[1];
    if (weight.size() == 0) {
      return (x, rows, y, at) ->
          Span.allocate(accumulator, rows * n).copyTo(0, y.span(), at, rows * n);
    }
    return traced(orClose(() -> device.prepare(weight, MOST_ROWS)));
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

  Device.Buffer input(int slot, int rows, int width) {
    return input("input", slot, rows, width);
  }

  Device.Buffer input(String role, int slot, int rows, int width) {
    return buffer(brief(role, slot), device.inputType(), rows, width);
  }

  /** A product that the stage after its matmul uses up. */
  Device.Buffer briefProduct(int slot, int rows, int width) {
    return buffer(brief("brief product", slot), accumulator, rows, width);
  }

  /** Where a matmul has finished when it returns, one such buffer serves all slots. */
  private Key brief(String role, int slot) {
    return new Key(role, device.lag() == 0 ? 0 : slot);
  }

  Device.Buffer product(int slot, int rows, int width) {
    return buffer(new Key("product", slot), accumulator, rows, width);
  }

  /** The slot's product, once it is there, with the layer's bias. */
  Tensor finishProduct(int slot, int rows, Layer layer) {
    Tensor product = view(product(slot, rows, layer.n()), rows, layer.n());
    addToEachRow(product, layer.bias());
    return product;
  }

  /** Starts the slot's product of the rows of x. */
  void multiply(int slot, Span x, int rows, Layer layer) {
    Device.Buffer input = input(slot, rows, layer.k());
    x.copyTo(input.span());
    layer.product().run(input, rows, product(slot, rows, layer.n()), 0);
  }

  /** The slot's scratch of that role, as a matmul's input. It is copied only to be widened. */
  Device.Buffer asInput(String role, int slot, int rows, int width) {
    Device.Buffer given = buffer(new Key(role, slot), type, rows, width);
    if (type == device.inputType()) {
      return given;
    }
    Device.Buffer input = input(slot, rows, width);
    given.span().copyTo(0, input.span(), 0, rows * width);
    return input;
  }

  Tensor scratch(String role, int slot, ElementType elements, int rows, int width) {
    return view(buffer(new Key(role, slot), elements, rows, width), rows, width);
  }

  static Tensor view(Device.Buffer buffer, int rows, int width) {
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
        device.kind() == Device.Kind.NATIVE ? rank.share(elements, count) : Optional.empty();
    return shared.isPresent() ? new SharedBuffer(shared.get()) : device.allocate(elements, count);
  }

  static void addToEachRow(Tensor rows, @Nullable Span bias) {
    Span all = Span.of(rows);
    for (int at = 0; bias != null && at < all.count(); at += bias.count()) {
      add(bias, all.slice(at, bias.count()));
    }
  }

  static void add(Span values, Span sums) {
    Tensors.add(sums, values);
  }

  /** Holds the lock, so that another thread's close cannot free memory that is in use. */
  synchronized <T> void run(List<T> tiles, List<TileLoop.Stage<T>> stages) {
    checkOpen();
    TileLoop.run(rank, tiles, stages, device.lag());
  }

  synchronized void runWhole(List<Tensor> xs, List<? extends @Nullable Tensor> outputs) {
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
      withdraw.run();
      if (life == Life.BRANCH) {
        buffers.values().forEach(Device.Buffer::close);
      } else {
        buffers.values().stream()
            .filter(SharedBuffer.class::isInstance)
            .forEach(Device.Buffer::close);
        device.close();
      }
    }
  }
}
