package io.sparkcollectives.spi;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Fingerprint;
import java.nio.charset.StandardCharsets;
import java.util.List;

/**
 * Compares what the ranks are about to do. The engine compares each single call; this is for work
 * of several calls, whose tiles could match though the wholes differ. Methods that take a
 * communicator are collective calls.
 */
public final class Agreement {
  private Agreement() {}

  /** Whether all ranks give the same text. */
  public static boolean holds(Communicator comm, String text) {
    long hash = Fingerprint.of(text);
    long[] extremes = {hash, ~hash};
    if (comm.size() > 1) {
      Rank.builtIn(comm).allReduce(Tensor.of(extremes), ReduceOp.MAX);
    }
    return extremes[0] == ~extremes[1];
  }

  /** Fails the gang, showing both sides, unless all ranks describe their call alike. */
  public static void check(Communicator comm, String call) {
    if (holds(comm, call)) {
      return;
    }
    List<String> calls = texts(comm, call);
    List<String> callers = texts(comm, Rank.of(comm).toString());
    int other = 1;
    while (calls.get(other).equals(calls.get(0))) {
      other++;
    }
    throw Rank.Backend.of(comm)
        .mismatch(callers.get(0), calls.get(0), callers.get(other), calls.get(other));
  }

  /** Every rank's text, in rank order. */
  public static List<String> texts(Communicator comm, String mine) {
    return Rank.builtIn(comm).allGatherV(Tensor.of(mine.getBytes(StandardCharsets.UTF_8))).stream()
        .map(bytes -> new String(bytes.toByteArray(), StandardCharsets.UTF_8))
        .toList();
  }

  /** A short hash of many numbers, for the description of a call. */
  public static String abridged(int[] numbers) {
    return Long.toHexString(Fingerprint.of(numbers));
  }
}
