package io.sparkcollectives.internal.calls;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Member;
import io.sparkcollectives.internal.util.Fingerprint;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.IntStream;

/** Ranks whose shapes differ can still exchange tiles of one size, so they compare shapes first. */
public final class Agreement {
  private Agreement() {}

  /** Fails the gang, showing both sides, unless all ranks describe their call alike. */
  public static void check(Communicator given, String call) {
    if (given.size() == 1) {
      return;
    }
    Communicator comm = given.using(Algorithm.AUTO);
    long hash = Fingerprint.of(call);
    long[] extremes = {hash, ~hash};
    comm.allReduce(Tensor.of(extremes), ReduceOp.MAX);
    if (extremes[0] == ~extremes[1]) {
      return;
    }
    Member member = GroupCommunicator.contextOf(comm).member();
    List<String> calls = texts(comm, call);
    List<String> callers = texts(comm, member.seat().toString());
    int other =
        IntStream.range(1, comm.size())
            .filter(rank -> !calls.get(rank).equals(calls.get(0)))
            .findFirst()
            .orElseThrow();
    throw member.abort(
        Failure.Kind.FATAL,
        "The ranks disagree: "
            + callers.get(0)
            + " called "
            + calls.get(0)
            + ", but "
            + callers.get(other)
            + " called "
            + calls.get(other)
            + ".");
  }

  /** Every rank's text, in rank order. */
  public static List<String> texts(Communicator comm, String mine) {
    return comm.allGatherV(Tensor.of(mine.getBytes(StandardCharsets.UTF_8))).stream()
        .map(bytes -> new String(bytes.toByteArray(), StandardCharsets.UTF_8))
        .toList();
  }
}
