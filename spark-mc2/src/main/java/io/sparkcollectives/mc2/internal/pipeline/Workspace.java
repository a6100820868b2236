package io.sparkcollectives.mc2.internal.pipeline;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.mc2.internal.device.Device;
import io.sparkcollectives.mc2.internal.device.Devices;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What one operator holds on its rank: a device, and buffers that it reuses from run to run. */
final class Workspace implements AutoCloseable {
  /** Fewer tiles would leave much of the first matmul and the last transfer uncovered. */
  private static final int TILES_WANTED = 8;

  private static final int FEWEST_ROWS = 32;
  private static final int MOST_ROWS = 256;
  private static final int ROWS_ALONE = 1024;
  private static final int MOST_ELEMENTS = 1 << 23;

  final RankContext rank;
  final ElementType type;
  final ElementType accumulator;
  private final Device device;
  private final Map<Key, Device.Buffer> buffers = new HashMap<>();
  private boolean closed;

  private record Key(String role, int slot) {}

  Workspace(Communicator comm, ElementType type) {
    this.rank = GroupCommunicator.contextOf(comm);
    this.type = type;
    this.accumulator = Device.accumulatorOf(type);
    this.device = Devices.open(rank.settings(), rank.cores(), type);
  }

  String engine() {
    return device.engine();
  }

  /** Rows for each tile. It depends only on what all ranks share, so they cut alike. */
  int tileRows(long allRows, int width, boolean alone) {
    int forced = rank.settings().get(Settings.TILE_ROWS);
    long rounded = (allRows / TILES_WANTED + FEWEST_ROWS - 1) / FEWEST_ROWS * FEWEST_ROWS;
    // With nothing to overlap, few tiles are best: each one reads the whole weight.
    int rows = alone ? ROWS_ALONE : (int) Math.max(FEWEST_ROWS, Math.min(MOST_ROWS, rounded));
    return forced > 0 ? forced : Math.max(1, Math.min(rows, MOST_ELEMENTS / Math.max(1, width)));
  }

  /** A rank's share of a small weight may be empty, and then its product is zero. */
  Device.MatMul prepare(Tensor weight) {
    int n = weight.shape()[1];
    Device.MatMul product =
        weight.size() > 0
            ? device.prepare(weight, MOST_ROWS)
            : (x, rows, y, at) ->
                Span.allocate(accumulator, rows * n).copyTo(0, y.span(), at, rows * n);
    return (x, rows, y, at) -> {
      long since = System.nanoTime();
      product.run(x, rows, y, at);
      rank.tracker().trace("matmul", "matmul", since);
    };
  }

  /** One is enough, because a matmul has finished with it when it returns. */
  Device.Buffer input(int rows, int width) {
    return buffer(new Key("input", 0), device.inputType(), rows, width);
  }

  Device.Buffer product(int slot, int rows, int width) {
    return buffer(new Key("product", slot), accumulator, rows, width);
  }

  Tensor scratch(String role, int slot, ElementType elements, int rows, int width) {
    return view(buffer(new Key(role, slot), elements, rows, width), rows, width);
  }

  static Tensor view(Device.Buffer buffer, int rows, int width) {
    return Tensors.of(buffer.span().slice(0, rows * width), rows, width);
  }

  private Device.Buffer buffer(Key key, ElementType elements, int rows, int width) {
    int count = Math.multiplyExact(rows, width);
    Device.Buffer buffer = buffers.get(key);
    if (buffer == null || buffer.span().count() < count) {
      Device.Buffer larger = device.allocate(elements, count);
      buffers.put(key, larger);
      if (buffer != null) {
        buffer.close();
      }
      return larger;
    }
    return buffer;
  }

  static void addToEachRow(Tensor rows, @Nullable Span bias) {
    Span all = Tensors.span(rows);
    for (int at = 0; bias != null && at < all.count(); at += bias.count()) {
      Span row = all.slice(at, bias.count());
      Arithmetic.SUM.combine(row, bias, row);
    }
  }

  /** Holds the lock, so that another thread's close cannot free memory that is in use. */
  synchronized <T> void run(List<T> tiles, List<TileLoop.Stage<T>> stages) {
    checkOpen();
    TileLoop.run(rank, tiles, stages);
  }

  synchronized void checkOpen() {
    if (closed) {
      throw new IllegalStateException("The operator has been closed.");
    }
  }

  /** Runs a part of an operator's set-up, and frees everything if that fails. */
  <R> R orClose(Supplier<R> setUp) {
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
      device.close();
    }
  }
}
