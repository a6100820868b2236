package io.sparkcollectives.internal.control.protocol;

import java.io.Serializable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A rank's calls and waits, which it reports so that the driver can find mismatches and stalls.
 *
 * @param stall present once the rank has moved no bytes for a whole heartbeat
 */
public record RankActivity(CallCount[] callCounts, RecentCall[] recent, @Nullable Stall stall)
    implements Serializable {
  public static final RankActivity NONE =
      new RankActivity(new CallCount[0], new RecentCall[0], null);

  /** A sequence of calls that several ranks must agree on; from and to are -1 for collectives. */
  public record Sequence(long group, int from, int to) implements Serializable {
    public boolean isCollective() {
      return from < 0;
    }
  }

  /** How many calls a rank has made in a sequence, and a hash of them all. */
  public record CallCount(Sequence sequence, boolean sending, long count, long digest)
      implements Serializable {}

  /** One of a rank's latest calls, with its number in its sequence. */
  public record RecentCall(Sequence sequence, long number, long fingerprint, String text)
      implements Serializable {}

  /** A stalled rank's waits. If {@code blocked}, its own thread waits and can make no call. */
  public record Stall(boolean blocked, PeerWait[] needs, BytesWritten[] written)
      implements Serializable {}

  /** A rank waits to read beyond {@code bytesRead}, or for room to write. */
  public record PeerWait(ChannelId channel, int peer, boolean reading, long bytesRead)
      implements Serializable {}

  public record BytesWritten(ChannelId channel, long bytes) implements Serializable {}

  /** The source of a rank's activity: its engine, as the heartbeat sees it. */
  public interface Source {
    /** A number that changes whenever the snapshot might. */
    long version();

    RankActivity snapshot(boolean stalled);

    /** Wakes the engine, because a link has arrived or the gang has ended. */
    void wake();
  }

  public String lastCalls() {
    return recent.length == 0
        ? "no calls"
        : Stream.of(recent).map(RecentCall::text).collect(Collectors.joining("; "));
  }
}
