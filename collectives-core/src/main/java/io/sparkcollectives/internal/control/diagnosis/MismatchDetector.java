package io.sparkcollectives.internal.control.diagnosis;

import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.RankActivity.Entry;
import io.sparkcollectives.internal.control.protocol.RankActivity.Sequence;
import io.sparkcollectives.internal.control.protocol.RankActivity.Tally;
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
 * Compares the ranks' calls, for the mismatches in which no message reaches a rank to refuse it.
 */
public final class MismatchDetector {
  public static final String RULE = " Every rank must make the same calls in the same order.";
  private static final int RANKS_LISTED_SINGLY = 16;

  private record Position(Sequence sequence, long number) {}

  private record Made(String rank, Entry entry) {}

  private record Count(RankStatus rank, Tally tally) {}

  private MismatchDetector() {}

  /** {@code ranks} is the whole gang, in rank order. */
  public static Optional<Failure> find(List<RankStatus> ranks) {
    return differentCalls(ranks)
        .or(() -> differentCounts(ranks))
        .map(text -> Failure.of(Failure.Kind.FATAL, text));
  }

  private static Optional<String> differentCalls(List<RankStatus> ranks) {
    Map<Position, Made> first = new HashMap<>();
    for (RankStatus rank : ranks) {
      for (Entry entry : rank.activity().recent()) {
        Made own = new Made(rank.peer().toString(), entry);
        Made other = first.putIfAbsent(new Position(entry.sequence(), entry.number()), own);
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

  /** The one wording of a mismatch, whoever finds it. */
  public static String bothSides(String one, String itsCall, String other, String otherCall) {
    String hint =
        itsCall.equals(otherCall) ? " Their shapes, counts, topologies or reducers differ." : "";
    return "%s called %s, but %s called %s.".formatted(one, itsCall, other, otherCall)
        + hint
        + RULE;
  }

  private static Optional<String> differentCounts(List<RankStatus> ranks) {
    Map<Sequence, List<Count>> sequences = new LinkedHashMap<>();
    for (RankStatus rank : ranks) {
      for (Tally tally : rank.activity().tallies()) {
        sequences
            .computeIfAbsent(tally.sequence(), unused -> new ArrayList<>())
            .add(new Count(rank, tally));
      }
    }
    return sequences.values().stream()
        .flatMap(counts -> compare(ranks, counts).stream())
        .findFirst();
  }

  private static Optional<String> compare(List<RankStatus> ranks, List<Count> counts) {
    Sequence sequence = counts.get(0).tally().sequence();
    return sequence.isCollective() ? collectives(counts) : transfers(ranks, sequence, counts);
  }

  private static Optional<String> collectives(List<Count> counts) {
    Count most = Collections.max(counts, Comparator.comparingLong(count -> count.tally().count()));
    for (Count count : counts) {
      if (!count.rank().hasReturned()) {
        continue;
      }
      if (count.tally().count() < most.tally().count()) {
        return Optional.of(returnedEarly(count, "collective calls", most));
      }
      if (count.tally().digest() != most.tally().digest()) {
        return Optional.of(differedEarlier(count, most));
      }
    }
    return Optional.empty();
  }

  /** A rank that has made no transfer of a pair has no tally for it. */
  private static Optional<String> transfers(
      List<RankStatus> ranks, Sequence pair, List<Count> counts) {
    Count sends = end(counts, ranks.get(pair.from()), pair, true);
    Count receives = end(counts, ranks.get(pair.to()), pair, false);
    long ahead = sends.tally().count() - receives.tally().count();
    if (ahead < 0 && sends.rank().hasReturned()) {
      return Optional.of(returnedEarly(sends, "sends to rank " + pair.to(), receives));
    }
    if (ahead > 0 && receives.rank().hasReturned()) {
      return Optional.of(returnedEarly(receives, "receives from rank " + pair.from(), sends));
    }
    boolean differ = ahead == 0 && sends.tally().digest() != receives.tally().digest();
    return differ ? Optional.of(differedEarlier(sends, receives)) : Optional.empty();
  }

  private static Count end(List<Count> counts, RankStatus rank, Sequence pair, boolean sending) {
    return counts.stream()
        .filter(count -> count.tally().sending() == sending)
        .findAny()
        .orElse(new Count(rank, new Tally(pair, sending, 0, 0)));
  }

  private static String returnedEarly(Count early, String calls, Count ahead) {
    String call =
        Stream.of(ahead.rank().activity().recent())
            .filter(entry -> entry.sequence().equals(ahead.tally().sequence()))
            .reduce((earlier, later) -> later)
            .map(entry -> "called " + entry.text())
            .orElse("made " + ahead.tally().count());
    return "%s returned after %s %s, but %s %s."
            .formatted(early.rank().peer(), early.tally().count(), calls, ahead.rank().peer(), call)
        + ruleAndLastCalls(early, ahead);
  }

  private static String differedEarlier(Count one, Count other) {
    return "%s and %s disagree in one of their %s calls."
            .formatted(one.rank().peer(), other.rank().peer(), one.tally().count())
        + ruleAndLastCalls(one, other);
  }

  private static String ruleAndLastCalls(Count one, Count other) {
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
