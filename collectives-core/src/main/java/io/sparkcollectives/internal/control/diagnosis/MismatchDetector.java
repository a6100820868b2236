package io.sparkcollectives.internal.control.diagnosis;

import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.RankActivity.CallCount;
import io.sparkcollectives.internal.control.protocol.RankActivity.RecentCall;
import io.sparkcollectives.internal.control.protocol.RankActivity.Sequence;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Compares the ranks' calls on the driver. It finds the mismatches that no rank can see in a
 * message's header, such as a rank that returns early or two ranks that both wait to receive.
 */
public final class MismatchDetector {
  public static final String RULE = " Every rank must make the same calls in the same order.";
  private static final int RANKS_LISTED_SINGLY = 16;

  private record Position(Sequence sequence, long number) {}

  private record RankCall(String rank, RecentCall entry) {}

  private record RankCount(RankStatus rank, CallCount callCount) {}

  private MismatchDetector() {}

  /** Finds the first mismatch. {@code ranks} is the whole gang, in rank order. */
  public static Optional<Failure> find(List<RankStatus> ranks) {
    return differentCalls(ranks)
        .or(() -> differentCounts(ranks))
        .map(text -> Failure.of(Failure.Kind.FATAL, text));
  }

  private static Optional<String> differentCalls(List<RankStatus> ranks) {
    Map<Position, RankCall> first = new HashMap<>();
    for (RankStatus rank : ranks) {
      for (RecentCall entry : rank.activity().recent()) {
        RankCall own = new RankCall(rank.peer().toString(), entry);
        RankCall other = first.putIfAbsent(new Position(entry.sequence(), entry.number()), own);
        if (other != null && other.entry().fingerprint() != entry.fingerprint()) {
          return Optional.of(
              disagreement(other.rank(), other.entry().text(), own.rank(), entry.text()));
        }
      }
    }
    return Optional.empty();
  }

  public static String disagreement(String one, String itsCall, String other, String otherCall) {
    return "The ranks disagree: " + bothSides(one, itsCall, other, otherCall);
  }

  /** Words a mismatch, for the driver and the ranks alike. */
  public static String bothSides(String one, String itsCall, String other, String otherCall) {
    String hint =
        itsCall.equals(otherCall) ? " Their shapes, counts, topologies or reducers differ." : "";
    return "%s called %s, but %s called %s.".formatted(one, itsCall, other, otherCall)
        + hint
        + RULE;
  }

  private static Optional<String> differentCounts(List<RankStatus> ranks) {
    Map<Sequence, List<RankCount>> sequences = new LinkedHashMap<>();
    for (RankStatus rank : ranks) {
      for (CallCount callCount : rank.activity().callCounts()) {
        sequences
            .computeIfAbsent(callCount.sequence(), unused -> new ArrayList<>())
            .add(new RankCount(rank, callCount));
      }
    }
    return sequences.values().stream()
        .flatMap(counts -> compare(ranks, counts).stream())
        .findFirst();
  }

  private static Optional<String> compare(List<RankStatus> ranks, List<RankCount> counts) {
    Sequence sequence = counts.get(0).callCount().sequence();
    return sequence.isCollective() ? collectives(counts) : transfers(ranks, sequence, counts);
  }

  private static Optional<String> collectives(List<RankCount> counts) {
    RankCount most =
        Collections.max(counts, Comparator.comparingLong(count -> count.callCount().count()));
    for (RankCount count : counts) {
      if (!count.rank().hasReturned()) {
        continue;
      }
      if (count.callCount().count() < most.callCount().count()) {
        return Optional.of(returnedEarly(count, "collective calls", most));
      }
      if (count.callCount().digest() != most.callCount().digest()) {
        return Optional.of(differedEarlier(count, most));
      }
    }
    return Optional.empty();
  }

  /** Compares a pair's sends with its receives. A rank that has made none reports no count. */
  private static Optional<String> transfers(
      List<RankStatus> ranks, Sequence pair, List<RankCount> counts) {
    RankCount sends = countOf(counts, ranks.get(pair.from()), pair, true);
    RankCount receives = countOf(counts, ranks.get(pair.to()), pair, false);
    long ahead = sends.callCount().count() - receives.callCount().count();
    if (ahead < 0 && sends.rank().hasReturned()) {
      return Optional.of(returnedEarly(sends, "sends to rank " + pair.to(), receives));
    }
    if (ahead > 0 && receives.rank().hasReturned()) {
      return Optional.of(returnedEarly(receives, "receives from rank " + pair.from(), sends));
    }
    boolean differ = ahead == 0 && sends.callCount().digest() != receives.callCount().digest();
    return differ ? Optional.of(differedEarlier(sends, receives)) : Optional.empty();
  }

  private static RankCount countOf(
      List<RankCount> counts, RankStatus rank, Sequence pair, boolean sending) {
    return counts.stream()
        .filter(count -> count.callCount().sending() == sending)
        .findAny()
        .orElse(new RankCount(rank, new CallCount(pair, sending, 0, 0)));
  }

  private static String returnedEarly(RankCount early, String calls, RankCount ahead) {
    String call =
        Stream.of(ahead.rank().activity().recent())
            .filter(entry -> entry.sequence().equals(ahead.callCount().sequence()))
            .reduce((earlier, later) -> later)
            .map(entry -> "called " + entry.text())
            .orElse("made " + ahead.callCount().count());
    return "%s returned after %s %s, but %s %s."
            .formatted(
                early.rank().peer(), early.callCount().count(), calls, ahead.rank().peer(), call)
        + ruleAndLastCalls(early, ahead);
  }

  private static String differedEarlier(RankCount one, RankCount other) {
    return "%s and %s disagree in one of their %s calls."
            .formatted(one.rank().peer(), other.rank().peer(), one.callCount().count())
        + ruleAndLastCalls(one, other);
  }

  private static String ruleAndLastCalls(RankCount one, RankCount other) {
    return RULE + lastCalls(List.of(one.rank(), other.rank()));
  }

  /** One line per rank; in a large gang, one line for all ranks that are at the same point. */
  public static String lastCalls(List<RankStatus> ranks) {
    Map<Object, List<RankStatus>> lines = new LinkedHashMap<>();
    for (RankStatus rank : ranks) {
      Object key = ranks.size() <= RANKS_LISTED_SINGLY ? lines.size() : callsOf(rank);
      lines.computeIfAbsent(key, unused -> new ArrayList<>()).add(rank);
    }
    StringBuilder text = new StringBuilder("\nLast calls:");
    for (List<RankStatus> alike :
        lines.values().stream().sorted(Comparator.comparingInt(List::size)).toList()) {
      String more = alike.size() > 1 ? " and " + (alike.size() - 1) + " more" : "";
      text.append("\n  %s%s: %s".formatted(alike.get(0).peer(), more, callsOf(alike.get(0))));
    }
    return text.toString();
  }

  private static String callsOf(RankStatus rank) {
    return rank.activity().lastCalls() + (rank.hasReturned() ? "; returned" : "");
  }
}
