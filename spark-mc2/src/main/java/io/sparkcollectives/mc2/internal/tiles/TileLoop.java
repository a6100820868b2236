package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * The one loop of all fused operators. Every tile passes through the same stages, each a few turns
 * after the one before. So the transfer that a stage starts moves while later tiles are computed.
 */
public final class TileLoop {
  public static final CompletableFuture<?> DONE = CompletableFuture.completedFuture(null);

  /** One step of a tile. It runs on the caller, and may return a transfer that is still running. */
  public interface Stage<T> {
    /** No other tile that is under way has the same {@code slot}, so it can select buffers. */
    CompletableFuture<?> start(T tile, int slot);
  }

  /** A stage with a timing other than the default: {@link #early} or {@link #afterMatMul}. */
  private record Timed<T>(Stage<T> stage, boolean early) implements Stage<T> {
    @Override
    public CompletableFuture<?> start(T tile, int slot) {
      return stage.start(tile, slot);
    }
  }

  /** The turns between stages. With only one, any delay of a peer would stall the matmuls. */
  private static final int LAG = 3;

  private TileLoop() {}

  /** Makes a stage wait for the matmul of the stage before it, instead of for a transfer. */
  public static <T> Stage<T> afterMatMul(Stage<T> stage) {
    return new Timed<>(stage, false);
  }

  /**
   * Lets a stage start as soon as its transfer has ended, which leaves less to send after the last
   * matmul. Ranks then start it at different turns, so no other stage may use its communicator.
   */
  public static <T> Stage<T> early(Stage<T> stage) {
    return new Timed<>(stage, true);
  }

  /**
   * Runs all tiles. When it returns or throws, no transfer is running, so buffers may be freed.
   *
   * @param matMulLag the turns that the device is given for a matmul
   */
  public static <T> void run(Rank rank, List<T> tiles, List<Stage<T>> stages, int matMulLag) {
    int[] delays = new int[stages.size()];
    for (int stage = 1; stage < delays.length; stage++) {
      boolean afterMatMul = stages.get(stage) instanceof Timed<T> timed && !timed.early();
      delays[stage] = delays[stage - 1] + (afterMatMul ? matMulLag : LAG);
    }
    int slots = delays[delays.length - 1] + 1;
    List<CompletableFuture<?>> running = new ArrayList<>(Collections.nCopies(slots, DONE));
    int[] started = new int[stages.size()];
    try {
      for (int turn = 0; turn < tiles.size() + slots - 1; turn++) {
        rank.checkAlive();
        for (int stage = 0; stage < stages.size(); stage++) {
          boolean early = stages.get(stage) instanceof Timed<T> timed && timed.early();
          for (int tile = started[stage];
              tile < (stage == 0 ? tiles.size() : started[stage - 1]);
              tile = ++started[stage]) {
            int slot = tile % slots;
            if (tile > turn - delays[stage] && !(early && running.get(slot).isDone())) {
              break;
            }
            running.get(slot).join();
            running.set(slot, stages.get(stage).start(tiles.get(tile), slot));
          }
        }
      }
      running.forEach(CompletableFuture::join);
    } catch (RuntimeException | Error e) {
      // The peers cannot go on without this rank. Failing the gang also ends the transfers.
      CollectiveException first = rank.fail(e);
      running.forEach(TileLoop::awaitEnd);
      throw first;
    }
  }

  /**
   * Runs the first stage for a batch of tiles, and then their other stages, whose transfers must
   * block. Ranks so wait for each other only once in a batch.
   *
   * @param beforeSending runs once, when the first batch has been computed
   */
  static <T> void runInBatches(
      Rank rank, List<T> tiles, List<Stage<T>> stages, int batchSize, Runnable beforeSending) {
    for (int first = 0; first == 0 || first < tiles.size(); first += batchSize) {
      List<T> batch = tiles.subList(first, Math.min(tiles.size(), first + batchSize));
      for (int slot = 0; slot < batch.size(); slot++) {
        rank.checkAlive();
        stages.get(0).start(batch.get(slot), slot).join();
      }
      if (first == 0) {
        beforeSending.run();
      }
      for (int slot = 0; slot < batch.size(); slot++) {
        for (Stage<T> stage : stages.subList(1, stages.size())) {
          stage.start(batch.get(slot), slot).join();
        }
      }
    }
  }

  private static void awaitEnd(CompletableFuture<?> transfer) {
    try {
      transfer.join();
    } catch (CompletionException ignored) {
      // The transfer failed with the gang, whose first failure is about to be thrown.
    }
  }
}
