package io.sparkcollectives.internal.schedule;

import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one rank does at once: at most one send and one receive, and then some local work. Blocks
 * are numbers, so one schedule serves any block sizes. A send carries its blocks as they were
 * before the step.
 */
public record Step(@Nullable Send send, @Nullable Receive receive, List<Local> locals) {
  /** How an arriving block is combined with the block that the rank holds. */
  public enum Merge {
    OVERWRITE,
    /** arrived ⊕ held */
    ON_LEFT,
    /** held ⊕ arrived */
    ON_RIGHT;

    /** The merge that keeps rank order. */
    static Merge inOrder(int from, int at) {
      return from < at ? ON_LEFT : ON_RIGHT;
    }
  }

  public record Send(int peer, int[] blocks) {}

  public record Receive(int peer, int[] blocks, Merge merge) {}

  public record Local(int from, int into, Merge merge) {}

  public static Step send(int peer, int... blocks) {
    return new Step(new Send(peer, blocks), null, List.of());
  }

  public static Step receive(int peer, Merge merge, int... blocks) {
    return new Step(null, new Receive(peer, blocks, merge), List.of());
  }

  static Step exchange(int to, int[] sent, int from, int[] received, Merge merge) {
    return new Step(new Send(to, sent), new Receive(from, received, merge), List.of());
  }

  /** Sends to the rank {@code by} places ahead in the ring, and receives from as far behind. */
  static Step shift(int rank, int size, int by, int[] sent, int[] received, Merge merge) {
    return exchange(
        Math.floorMod(rank + by, size), sent, Math.floorMod(rank - by, size), received, merge);
  }

  /** This step with its messages in the other direction, and nothing reduced. */
  Step reversed() {
    return new Step(
        receive == null ? null : new Send(receive.peer(), receive.blocks()),
        send == null ? null : new Receive(send.peer(), send.blocks(), Merge.OVERWRITE),
        List.of());
  }

  boolean isReverseOf(Step other) {
    return send != null
        && receive != null
        && other.send != null
        && other.receive != null
        && send.peer() == other.receive.peer()
        && receive.peer() == other.send.peer()
        && Arrays.equals(send.blocks(), other.receive.blocks())
        && Arrays.equals(receive.blocks(), other.send.blocks())
        && receive.merge() == Merge.OVERWRITE
        && locals.isEmpty();
  }

  /** Whether the receive writes the send's blocks. The two overlap wholly or not at all. */
  public boolean overwritesSend() {
    return send != null && receive != null && Arrays.equals(send.blocks(), receive.blocks());
  }
}
