package io.sparkcollectives.internal.control.protocol;

import java.io.Serializable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a rank tells the driver of itself, so that the driver can see what no single rank can.
 *
 * @param stall present once the rank has moved no bytes for a whole heartbeat
 */
public record RankActivity(Tally[] tallies, Entry[] recent, @Nullable Stall stall)
    implements Serializable {
  public static final RankActivity NONE = new RankActivity(new Tally[0], new Entry[0], null);

  /** A sequence of calls that several ranks must agree on; from and to are -1 for collectives. */
  public record Sequence(long group, int from, int to) implements Serializable {
    public boolean isCollective() {
      return from < 0;
    }
  }

  /** How many calls a rank has made in a sequence, and a hash of them all. */
  public record Tally(Sequence sequence, boolean sending, long count, long digest)
      implements Serializable {}

  public record Entry(Sequence sequence, long number, long fingerprint, String text)
      implements Serializable {}

  /** {@code blocked} says that the rank's own thread waits, so it will make no further call. */
  public record Stall(boolean blocked, Need[] needs, Written[] written) implements Serializable {}

  /** A rank waits to read beyond {@code bytesRead}, or for room to write. */
  public record Need(ChannelId channel, int peer, boolean reading, long bytesRead)
      implements Serializable {}

  public record Written(ChannelId channel, long bytes) implements Serializable {}

  /** A rank's engine, as the heartbeat sees it. */
  public interface Source {
    /** Changes whenever the snapshot might. */
    long version();

    RankActivity snapshot(boolean stalled);

    /** The gang has ended. */
    void wake();
  }

  public String lastCalls() {
    return recent.length == 0
        ? "no calls"
        : Stream.of(recent).map(Entry::text).collect(Collectors.joining("; "));
  }
}
