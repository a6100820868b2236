package io.sparkcollectives.mc2.internal.pipeline;

import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.rendezvous.Failure;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * The one loop of all fused operators. Every tile passes through the same stages, and in turn t
 * stage s takes tile t - s. So the transfer that a stage starts moves while the next tile is
 * computed.
 */
public final class TileLoop {
  public static final CompletableFuture<?> DONE = CompletableFuture.completedFuture(null);

  /** Does its work on the caller, and may leave a transfer running for the next stage to follow. */
  public interface Stage<T> {
    /** No other tile that is under way has the same {@code slot}, so it can select buffers. */
    CompletableFuture<?> start(T tile, int slot);
  }

  private TileLoop() {}

  /** When it returns or throws, no transfer is running, so the buffers may be freed. */
  public static <T> void run(RankContext rank, List<T> tiles, List<Stage<T>> stages) {
    List<CompletableFuture<?>> running = new ArrayList<>(Collections.nCopies(stages.size(), DONE));
    try {
      for (int turn = 0; turn < tiles.size() + stages.size() - 1; turn++) {
        rank.member().checkAlive();
        for (int stage = Math.max(0, turn - tiles.size() + 1);
            stage < stages.size() && stage <= turn;
            stage++) {
          int tile = turn - stage;
          int slot = tile % stages.size();
          running.get(slot).join();
          running.set(slot, stages.get(stage).start(tiles.get(tile), slot));
        }
      }
      running.forEach(CompletableFuture::join);
    } catch (RuntimeException | Error e) {
      // The peers cannot go on without this rank. Failing the gang also ends the transfers.
      Failure first = rank.fail(Failure.Kind.FATAL, e);
      running.forEach(TileLoop::awaitEnd);
      throw first.toException(e);
    }
  }

  private static void awaitEnd(CompletableFuture<?> transfer) {
    try {
      transfer.join();
    } catch (CompletionException ignored) {
      // It failed with the gang, whose first failure is about to be thrown.
    }
  }
}
