package io.sparkcollectives.internal.calls;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

/** Calls that send nothing. PyTorch's process groups need them. */
public final class LocalCalls {
  private static final int POLLS_PER_WAIT = 16;

  private final CallPlanner planner;

  public LocalCalls(Communicator comm) {
    this.planner = ((GroupCommunicator) comm).planner;
  }

  /**
   * The communicator of those ranks, in that order. Only they make this call.
   *
   * @param serial tells apart the groups that have the same ranks
   */
  public Communicator subgroup(int serial, int[] ranks) {
    return new GroupCommunicator(
        new CallPlanner(planner.group().subgroup(serial, ranks), Algorithm.AUTO, null));
  }

  /**
   * Gives those peers whose next send has begun to arrive, or none after about that time. No
   * receive from them may be under way.
   */
  public int[] awaitSenders(Duration longest, int[] peers) {
    long since = System.nanoTime();
    while (true) {
      planner.context().checkAlive();
      int[] senders =
          IntStream.of(peers)
              .filter(
                  peer -> planner.engine().hasArrived(planner.group().transferQueue(peer, false)))
              .toArray();
      if (senders.length > 0 || System.nanoTime() - since > longest.toNanos()) {
        return senders;
      }
      LockSupport.parkNanos(longest.toNanos() / POLLS_PER_WAIT);
    }
  }
}
