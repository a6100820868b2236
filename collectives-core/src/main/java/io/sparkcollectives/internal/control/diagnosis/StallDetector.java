package io.sparkcollectives.internal.control.diagnosis;

import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.RankActivity.PeerWait;
import io.sparkcollectives.internal.control.protocol.RankActivity.Stall;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Finds cut links and deadlocks in what stalled ranks wait for. Bytes that one rank wrote and
 * another has long waited to read mean a cut link. Ranks that wait only for each other, with no
 * bytes on the way, are deadlocked. Anything else is a slow peer, left to {@code timeout}.
 */
public final class StallDetector {
  private static final long DEADLOCK_MILLIS = 1500;

  private final GangSpec spec;
  private List<RankStatus> ranks = List.of();
  private Map<PeerWait, Long> undeliveredSince = new HashMap<>();

  public StallDetector(GangSpec spec) {
    this.spec = spec;
  }

  public Optional<Failure> find(List<RankStatus> latest, long now) {
    ranks = latest;
    return cutLink(now).or(() -> deadlock(now));
  }

  private Optional<Failure> cutLink(long now) {
    Map<PeerWait, Long> undelivered = new HashMap<>();
    // Reports take a few heartbeats to arrive, and detection must fit in the timeout.
    long limit =
        Math.max(spec.heartbeatMillis() / 2, spec.heartbeatMillis() - 6 * spec.beatMillis());
    for (RankStatus rank : ranks) {
      for (PeerWait need : needs(rank)) {
        RankStatus peer = ranks.get(need.peer());
        if (need.reading() && written(peer, need.channel()) > need.bytesRead()) {
          long since = undeliveredSince.getOrDefault(need, now);
          undelivered.put(need, since);
          if (now - since > limit && isFresh(rank, now) && isFresh(peer, now)) {
            String text =
                "%s has been silent towards %s for %s ms (heartbeatTimeout): what it sent has"
                    + " not arrived, so the link between them is cut.";
            return Optional.of(
                Failure.of(
                    Failure.Kind.LOST,
                    text.formatted(peer.peer(), rank.peer(), spec.heartbeatMillis())));
          }
        }
      }
    }
    undeliveredSince = undelivered;
    return Optional.empty();
  }

  private Optional<Failure> deadlock(long now) {
    Set<RankStatus> stuck = new LinkedHashSet<>();
    for (RankStatus rank : ranks) {
      Stall stall = rank.activity().stall();
      boolean settled =
          isFresh(rank, now)
              && now - rank.activitySince() > DEADLOCK_MILLIS + 2 * spec.beatMillis();
      if (stall != null
          && settled
          && (rank.hasReturned() || (stall.blocked() && stall.needs().length > 0))) {
        stuck.add(rank);
      }
    }
    Predicate<PeerWait> canEnd =
        need -> !stuck.contains(ranks.get(need.peer())) || isOnItsWay(need);
    for (boolean shrunk = true; shrunk; ) {
      shrunk = stuck.removeIf(rank -> needs(rank).stream().anyMatch(canEnd));
    }
    String waits =
        stuck.stream()
            .filter(rank -> !rank.hasReturned())
            .limit(8)
            .map(rank -> describe(rank, needs(rank).get(0)))
            .collect(Collectors.joining("; "));
    if (waits.isEmpty()) {
      return Optional.empty();
    }
    String text =
        "The ranks wait for each other: %s.%s Use batchSendRecv for transfers that cross.%s"
            .formatted(waits, MismatchDetector.RULE, MismatchDetector.lastCalls(ranks));
    return Optional.of(Failure.of(Failure.Kind.FATAL, text));
  }

  private String describe(RankStatus rank, PeerWait need) {
    return rank.peer()
        + (need.reading() ? " waits to hear from " : " waits to send to ")
        + ranks.get(need.peer()).peer();
  }

  private boolean isOnItsWay(PeerWait need) {
    RankStatus peer = ranks.get(need.peer());
    return need.reading()
        ? written(peer, need.channel()) > need.bytesRead()
        : needs(peer).stream()
            .anyMatch(other -> other.reading() && other.channel().equals(need.channel()));
  }

  private boolean isFresh(RankStatus rank, long now) {
    return now - rank.heardAt() <= 2 * spec.beatMillis();
  }

  private static List<PeerWait> needs(RankStatus rank) {
    Stall stall = rank.activity().stall();
    return stall == null ? List.of() : Arrays.asList(stall.needs());
  }

  private static long written(RankStatus rank, ChannelId channel) {
    return Stream.ofNullable(rank.activity().stall())
        .flatMap(stall -> Stream.of(stall.written()))
        .mapToLong(each -> each.channel().equals(channel) ? each.bytes() : 0)
        .sum();
  }
}
